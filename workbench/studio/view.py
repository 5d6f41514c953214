"""What raters see, and how to read what they answered."""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from workbench.labels.answers import Kind
from workbench.project.scales import CANNOT_GRADE, Scale, plain

HOTKEYS = "123456789qwertyasdfgzxcvb"


def labelling_config(scale: Scale) -> str:
    view = Element("View", style="display: flex; gap: 1.5em; align-items: flex-start")
    photo = SubElement(view, "View", style="flex: 1; min-width: 0")
    SubElement(
        photo,
        "Image",
        name="image",
        value="$image",
        zoom="true",
        zoomControl="true",
        brightnessControl="true",
        maxWidth="100%",
        maxHeight="78vh",
    )
    side = SubElement(view, "View", style="flex: 0 0 17em")
    choices = SubElement(
        side, "Choices", name="grade", toName="image", choice="single-radio", required="true"
    )
    for number, name in enumerate(scale.classes):
        hotkey = {"hotkey": HOTKEYS[number]} if number < len(HOTKEYS) else {}
        SubElement(choices, "Choice", hotkey, value=_literal(name))
        if description := scale.description(number):
            text = _literal(f"{name}: {description}")
            SubElement(side, "Header", value=text, size="6", style="font-weight: normal")
    SubElement(choices, "Choice", value=CANNOT_GRADE, hotkey="0")
    return tostring(view, encoding="unicode")


def read_annotation(annotation: dict[str, Any], scale: Scale) -> tuple[Kind, str | None]:
    """The server accepts empty, unknown and multiple choices; those are logged as invalid."""
    if annotation.get("was_cancelled"):
        return "skip", None
    chosen = [
        str(choice)
        for part in annotation.get("result") or []
        if part.get("from_name") == "grade"
        for choice in part.get("value", {}).get("choices") or []
    ]
    if len(chosen) == 1 and plain(chosen[0]) == CANNOT_GRADE:
        return "cannot grade", None
    if len(chosen) == 1 and (number := scale.number(chosen[0])) is not None:
        return "grade", scale.classes[number]
    return "invalid", ", ".join(chosen)


def _literal(text: str) -> str:
    """Label Studio reads `$word` as a variable. `plain` folds the wide sign back into `$`."""
    return text.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
