"""The photos that a model is scored on, and its answers for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from active_learning import metrics
from active_learning.arrays import Floats, Ints, numbered
from active_learning.metrics import Estimate
from workbench.models.model import Model
from workbench.store.answers import Labels
from workbench.store.audit import AuditSample
from workbench.store.photos import Photo, out_of_reach, photos_by_id
from workbench.store.project import Project
from workbench.store.splits import trainable

Basis = Literal["audit", "cross-validation"]


@dataclass(frozen=True)
class Scored:
    """A model's answers for some labelled photos, in today's classes."""

    basis: Basis
    photos: list[Photo]
    labels: Labels
    truth: Ints
    predicted: Ints
    probabilities: Floats
    weights: Floats
    """How many of the project's photos each stands for."""
    uncovered: int = 0

    @cached_property
    def groups(self) -> Ints:
        return numbered(photo.group_id for photo in self.photos)

    def estimate(self, metric: metrics.Metric) -> Estimate:
        classes = self.probabilities.shape[1]
        return metrics.estimate(
            metric, self.truth, self.predicted, self.groups, classes, self.weights, self.uncovered
        )


def on_audit(project: Project, model: Model, sample: AuditSample) -> Scored:
    """With the very probabilities that `predict` gives."""
    found = model.probabilities(project, sample.photos, exact=True)
    if lost := [photo for photo in sample.photos if photo.id not in found]:
        raise out_of_reach(lost)
    answers = _answers(project, model, found, sample.labels, sample.photos)
    weights = np.array(sample.weights)
    return Scored("audit", sample.photos, sample.labels, *answers, weights, sample.uncovered)


def cross_validated(project: Project, model: Model, labels: Labels) -> Scored:
    """On the training labels, each predicted by a fit that never saw its group."""
    found = model.unseen_probabilities(project, labels.of)
    photos = trainable(photos_by_id(project, found))
    answers = _answers(project, model, found, labels, photos)
    return Scored("cross-validation", photos, labels, *answers, np.ones(len(photos)))


def _answers(
    project: Project, model: Model, found: dict[str, Floats], labels: Labels, photos: list[Photo]
) -> tuple[Ints, Ints, Floats]:
    """The model's classes may have been renamed or merged since."""
    today = np.array([project.scale.number(name) or 0 for name in model.classes])
    probabilities = np.array([found[photo.id] for photo in photos]).reshape(-1, len(today))
    truth = np.array([labels.of[photo.id] for photo in photos], dtype=int)
    merged = probabilities @ np.eye(len(project.scale.classes))[today]
    return truth, today[model.decide(probabilities)], merged
