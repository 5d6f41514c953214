"""The photos that people may see beside the model's answer. Audit photos are never among them.

Someone who saw the model's answer for one would mend only the grades that it disagrees with.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from active_learning.arrays import Floats
from workbench.models.model import Model
from workbench.models.storing import load_model
from workbench.store.answers import Labels
from workbench.store.photos import Photo, photos_by_id
from workbench.store.project import Project
from workbench.store.splits import trainable


@dataclass(frozen=True)
class Example:
    photo: Photo
    probabilities: Floats
    predicted: int
    label: int | None

    @property
    def confidence(self) -> float:
        return float(self.probabilities[self.predicted])

    @property
    def differs(self) -> bool:
        return self.label is not None and self.label != self.predicted


def model_for_today(project: Project) -> Model | None:
    """The model in use, unless there is none or the classes have changed since."""
    if not project.recall("model"):
        return None
    model = load_model(project)
    return model if model.classes == project.scale.classes else None


def examples(
    project: Project, model: Model, labels: Labels, photos: Sequence[Photo] = ()
) -> list[Example]:
    """Training labels, each predicted without its own group, and any unlabelled `photos`."""
    unlabelled = [photo for photo in trainable(photos) if photo.id not in labels.of]
    found = model.probabilities(project, unlabelled)
    found |= model.unseen_probabilities(project, labels.of)
    shown = trainable(photos_by_id(project, found))
    if not shown:
        return []
    predicted = model.decide([found[photo.id] for photo in shown])
    return [
        Example(photo, found[photo.id], int(number), labels.of.get(photo.id))
        for photo, number in zip(shown, predicted, strict=True)
    ]


def disagreements(project: Project, model: Model, labels: Labels) -> list[Example]:
    """Where the model and the expert differ; first, the labels that it finds least likely."""
    found = [one for one in examples(project, model, labels) if one.differs]
    return sorted(found, key=lambda one: one.probabilities[one.label])
