"""What raters see."""

from xml.etree.ElementTree import Element, SubElement, tostring

from workbench.errors import WorkbenchError
from workbench.labels.answers import REVIEW
from workbench.photos.pictures import as_data_uri, picture
from workbench.project.folder import Project
from workbench.project.scales import CANNOT_GRADE

HOTKEYS = "123456789qwertyasdfgzxcvb"
REFERENCE_SIDE = 260


def labelling_config(project: Project, queue: str) -> str:
    """No answer is preselected, which would bias the rater."""
    scale = project.scale
    view = Element("View", style="display: flex; gap: 1.5em; align-items: flex-start")
    photo = SubElement(view, "View", style="flex: 1; min-width: 0")
    if queue == REVIEW:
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
    if queue == REVIEW:
        SubElement(side, "HyperText", name="heat", value="$heat", inline="true")
    descriptions = {scale.spelling(name): text for name, text in scale.descriptions.items()}
    references = {scale.spelling(name): file for name, file in scale.references.items()}
    for number, name in enumerate(scale.names):
        if name in descriptions or name in references:
            text = _literal(f"{name}: {descriptions.get(name, '')}")
            SubElement(side, "Header", value=text, size="6", style="font-weight: normal")
        if name in references:
            if not (image := picture(project.folder / references[name], REFERENCE_SIDE)):
                raise WorkbenchError(
                    f"The reference photo {references[name]} cannot be read. Correct "
                    "workbench.toml."
                )
            SubElement(
                side,
                "HyperText",
                name=f"reference{number}",
                value=inline(as_data_uri(image)),
                inline="true",
            )
    return tostring(view, encoding="unicode")


def inline(data_uri: str) -> str:
    return f"<img src='{data_uri}' style='max-width: 100%'>"


def _literal(text: str) -> str:
    """Label Studio reads `$word` as a variable. `plain` folds the wide sign back into `$`."""
    return text.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
