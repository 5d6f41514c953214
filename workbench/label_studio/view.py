"""What raters see."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

from workbench.store.answers import Origin
from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE, Scale
from workbench.support.pictures import as_jpeg, picture

HOTKEYS = "123456789qwertyasdfgzxcvb"
REFERENCE_SIDE = 400


def reference_photos(project: Project) -> tuple[dict[str, bytes], list[str]]:
    """JPEGs by grade or class, and the files that cannot be read."""
    found, unreadable = {}, []
    for name, file in project.scale.references.items():
        if image := picture(project.folder / file, REFERENCE_SIDE):
            found[project.scale.spelling(name) or name] = as_jpeg(image)
        else:
            unreadable.append(file)
    return found, unreadable


def labelling_config(scale: Scale, queue: str, references: Mapping[str, str]) -> str:
    """`references` are paths on the server. No answer is preselected, which would bias raters."""
    view = Element("View", style="display: flex; gap: 1.5em; align-items: flex-start")
    photo = SubElement(view, "View", style="flex: 1; min-width: 0")
    if queue == Origin.REVIEW:
        SubElement(photo, "Header", value="$note", size="5")
    size = {"maxWidth": "100%", "maxHeight": "78vh"}
    SubElement(photo, "Image", size, name="image", value="$image", zoom="true", zoomControl="true")
    side = SubElement(view, "View", style="flex: 0 0 17em; max-height: 82vh; overflow-y: auto")
    choices = SubElement(
        side, "Choices", name="grade", toName="image", choice="single-radio", required="true"
    )
    # A grade that is a digit is its own key.
    digits = all(len(name) == 1 and name.isdecimal() for name in scale.choices)
    keys = dict(zip(scale.choices, scale.choices if digits else HOTKEYS, strict=False))
    for name in scale.choices:
        SubElement(
            choices, "Choice", {"hotkey": keys[name]} if name in keys else {}, value=_literal(name)
        )
    SubElement(choices, "Choice", value=CANNOT_GRADE, hotkey="x" if digits else "0")
    if queue == Origin.REVIEW:
        SubElement(side, "HyperText", name="heat", value="$heat", inline="true")
    descriptions = {scale.spelling(name): text for name, text in scale.descriptions.items()}
    for number, name in enumerate(scale.names):
        if name in descriptions or name in references:
            text = _literal(f"{name}: {descriptions.get(name, '')}")
            SubElement(
                side,
                "Header",
                value=text,
                size="6",
                style="font-size: 14px; font-weight: normal; margin: 8px 0 2px",
            )
        if name in references:
            SubElement(
                side,
                "HyperText",
                name=f"reference{number}",
                value=inline(references[name]),
                inline="true",
            )
    return tostring(view, encoding="unicode")


def inline(path: str) -> str:
    """Label Studio strips `data:` addresses from such markup, so pictures must be uploaded."""
    return f"<img src='{path}' style='max-width: 100%'>"


def _literal(text: str) -> str:
    """Label Studio reads `$word` as a variable. `plain` folds the wide sign back into `$`."""
    return text.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
