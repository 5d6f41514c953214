"""What raters see: the labelling config, and the data of a task that it shows."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from workbench.importers.annotations import GRADE, NUMBER, SPOTS
from workbench.store.answers import Origin
from workbench.store.choices import Choices
from workbench.store.project import Project
from workbench.store.scales import Scale
from workbench.support.pictures import as_jpeg, picture

REFERENCE_SIDE = 400
ASK_FOR_MARKS = "Optional: tap one or two damaged spots."
STALE = "The scale has changed. Reload this page to go on."
STALE_FIELD = "after_scale_"
WIDE_DOLLAR = "\N{FULLWIDTH DOLLAR SIGN}"
NO_KEY = "ctrl+alt+shift+f19"
"""Label Studio gives a key of its own choosing to a choice that has none."""


def reference_photos(project: Project) -> tuple[dict[str, bytes], list[str]]:
    """JPEGs by grade or class, and the files that cannot be read."""
    found, unreadable = {}, []
    for name, file in project.scale.references.items():
        if image := picture(project.folder / file, REFERENCE_SIDE):
            found[project.scale.spelling(name) or name] = as_jpeg(image)
        else:
            unreadable.append(file)
    return found, unreadable


def labelling_config(
    scale: Scale, choices: Choices, origin: Origin, references: Mapping[str, str]
) -> str:
    """`references` are paths on the server. No answer is preselected, which would bias raters."""
    root = Element("View", className="workbench")
    SubElement(root, "Style").text = Path(__file__).with_name("view.css").read_text("utf-8")
    SubElement(_part(root, "stale"), "Header", value=f"${STALE_FIELD}{choices.edition}", size="4")
    screen = _part(root, "screen")
    stage, side = _part(screen, "stage"), _part(screen, "side")
    bar = _part(stage, "bar")
    if origin == Origin.REVIEW:
        SubElement(_part(bar, "note"), "Header", value="$note", size="5")
    else:
        # It is repeated once or not at all, so other photos have no such control.
        asked = SubElement(_part(bar, "note"), "Repeater", on="$mark")
        SubElement(asked, "Header", value=ASK_FOR_MARKS, size="5")
        dot = {"strokeWidth": "4", "strokeColor": "#ff00aa", "fillColor": "#ff00aa"}
        SubElement(asked, "KeyPoint", dot, name=SPOTS, toName="image")
    _markup(_part(bar, "zoom"), "zoom", "<details><summary>Zoom</summary></details>")
    size = {"width": "100%", "height": "100%", "maxWidth": "100%", "maxHeight": "100%"}
    photo = _part(_part(stage, "window"), "photo")
    SubElement(photo, "Image", size, name="image", value="$image", zoom="true", zoomControl="true")
    _add_answers(side, scale, choices)
    guide = _part(side, "guide")
    if origin == Origin.REVIEW:
        _markup(guide, "heat", "$heat")
    _add_guide(guide, scale, references)
    return tostring(root, encoding="unicode")


def _add_answers(side: Element, scale: Scale, choices: Choices) -> None:
    # Where the bands of a count are numbered, a number could not be told from a band.
    numbered = all(name.isdecimal() for name in scale.classes)
    hint = ""
    if scale.numeric and scale.numeric.unit == "percent":
        hint = "Type a percentage, then Enter"
    elif scale.numeric and not numbered:
        hint = "Type a count, then Enter"
    if hint:
        # The Number control turns an emptied field into 0, and 0.05 into 5.
        typed = {"placeholder": hint, "maxSubmissions": "1", "editable": "true"}
        SubElement(side, "TextArea", typed, name=NUMBER, toName="image")
    radio = {"choice": "single-radio", "required": "false" if hint else "true"}
    buttons = SubElement(side, "Choices", radio, name=GRADE, toName="image")
    former = _part(buttons, "former") if any(not one.offered for one in choices.all) else buttons
    for one in choices.all:
        shown = one.name if one.offered else f"{one.name} (given as {one.text})"
        SubElement(
            buttons if one.offered else former,
            "Choice",
            value=_literal(one.text),
            html=_literal(escape(shown)),
            hotkey=one.key if one.key and one.offered else NO_KEY,
        )


def _add_guide(guide: Element, scale: Scale, references: Mapping[str, str]) -> None:
    descriptions = {scale.spelling(name): text for name, text in scale.descriptions.items()}
    for number, name in enumerate(scale.names):
        if name in descriptions or name in references:
            text = _literal(f"{name}: {descriptions.get(name, '')}")
            SubElement(guide, "Header", value=text, size="5")
        if name in references:
            _markup(guide, f"reference{number}", inline(references[name]))


def keys_in(config: str) -> dict[str, str]:
    """The key of each choice that a labelling config offers."""
    choices = fromstring(config).findall(".//Choices/Choice")
    return {
        one.get("value", "").replace(WIDE_DOLLAR, "$"): one.get("hotkey", "").replace(NO_KEY, "")
        for one in choices
    }


def task_data(photo_id: str, image: str, choices: Choices, mark: bool = False) -> dict[str, Any]:
    """Our id and no file name, which could give the grade away.

    The view of each earlier scale shows a field of its own, which tells an open tab to reload.
    """
    data: dict[str, Any] = {"image": image, "photo": photo_id}
    if mark:
        data["mark"] = [SPOTS]
    return data | {f"{STALE_FIELD}{edition}": STALE for edition in range(1, choices.edition)}


def inline(path: str) -> str:
    """Label Studio strips `data:` addresses from such markup, so pictures must be uploaded."""
    return f"<img src='{path}' style='max-width: 100%'>"


def _part(parent: Element, name: str) -> Element:
    return SubElement(parent, "View", className=f"wb-{name}")


def _markup(parent: Element, name: str, html: str) -> None:
    SubElement(parent, "HyperText", name=name, value=html, inline="true", selectionEnabled="false")


def _literal(text: str) -> str:
    """Label Studio reads `$word` as a variable. `plain` folds the wide sign back into `$`."""
    return text.replace("$", WIDE_DOLLAR)
