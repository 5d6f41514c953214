"""Photos as cards, with a note and perhaps a heat map, for the dashboard and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from active_learning.arrays import Floats
from exporters.runtime.view import View
from workbench.analysis.examples import Example, examples, model_for_today
from workbench.features.decoding import view_of
from workbench.models.heat import heat_maps
from workbench.models.model import Model
from workbench.reports.records import file_name
from workbench.store.answers import Labels
from workbench.store.photos import Photo
from workbench.store.project import Project
from workbench.support.pictures import as_jpeg, as_seen, with_heat

SIDE = 400
WHOLE = View((SIDE, SIDE))
PRINTED = 12
HEAT_CAPTION = (
    "Pink marks where the model sees the class that it names. If it marks the background, do not "
    "trust the model on other backgrounds."
)


@dataclass(frozen=True)
class Card:
    name: str
    note: str
    jpeg: bytes | None
    problem: str
    """Why there is no picture, when there is none."""


def card(
    project: Project, photo: Photo, note: str, heat: Floats | None = None, view: View = WHOLE
) -> Card:
    file = photo.file(project)
    if image := as_seen(file, view, SIDE):
        shown = image if heat is None else with_heat(image, heat)
        return Card(file_name(photo), note, as_jpeg(shown), "")
    if file:
        problem = "This file cannot be read as a photo. It may be damaged."
    elif photo.paths:
        problem = f"{photo.paths[0]} is not there. Connect its drive, or add its new folder."
    else:
        problem = "This photo's file was deleted or changed. Its label is kept."
    return Card(file_name(photo), note, None, problem)


def cards(project: Project, photos: Sequence[Photo], notes: Mapping[str, str]) -> list[Card]:
    return [card(project, photo, notes[photo.id]) for photo in photos]


def both_grades(example: Example, classes: Sequence[str]) -> str:
    expert = "not graded" if example.label is None else classes[example.label]
    sure = "over 99%" if example.confidence > 0.99 else f"{example.confidence:.0%}"
    return f"Model: {classes[example.predicted]} ({sure} sure)\nExpert: {expert}"


def heat_cards(project: Project, model: Model, shown: Sequence[Example]) -> list[Card]:
    """Each with the map of the class that the model names."""
    heat: dict[str, Floats] = {}
    if reachable := [one for one in shown if one.photo.file(project)]:
        photos, predicted = [one.photo for one in reachable], [one.predicted for one in reachable]
        heat = heat_maps(project, model, photos, predicted)
    view = view_of(project, model.encoder)
    return [
        card(project, one.photo, both_grades(one, model.classes), heat.get(one.photo.id), view)
        for one in shown
    ]


def heat_map_sample(project: Project) -> list[Card]:
    """Training photos of each predicted class. Ids are hashes, so the first few are at random."""
    if not (model := model_for_today(project)):
        return []
    found = [one for one in examples(project, model, Labels(project)) if one.photo.file(project)]
    each, shown = max(PRINTED // len(model.classes), 1), []
    for number in range(len(model.classes)):
        shown += [one for one in found if one.predicted == number][:each]
    return [one for one in heat_cards(project, model, shown[-PRINTED:]) if one.jpeg]
