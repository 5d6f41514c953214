"""`evaluate` and the budget curve: models scored on today's audit photos."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from active_learning import metrics
from active_learning.metrics import Estimate
from workbench.labels.answers import Labels
from workbench.photos.catalogue import Photo, all_photos
from workbench.photos.grouping import numbered
from workbench.project.folder import Project
from workbench.training.model import load_model
from workbench.training.versions import NETWORK, Version, version, versions

MIN_GROUPS = 10


@dataclass(frozen=True)
class ClassScore:
    name: str
    photos: int
    sensitivity: Estimate | None
    """None for a class with no audit photo."""


@dataclass(frozen=True)
class Evaluation:
    model: Version
    photos: int
    groups: int
    note: str = ""
    """Why there are no figures, when there are none."""
    accuracy: Estimate | None = None
    macro_f1: Estimate | None = None
    missed: Estimate | None = None
    """Infested plants called healthy; on a scale with no healthy class, plants graded too low."""
    classes: list[ClassScore] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)
    """The true class by row."""


def scored_photos(project: Project, labels: Labels) -> list[Photo]:
    """Labelled audit photos that were drawn at random or belong to a census."""
    drawn = {key for (key,) in project.db.execute("SELECT photo_id FROM picks WHERE drawn")}
    return [
        photo
        for photo in all_photos(project)
        if photo.audit and photo.id in labels.of and (photo.census or photo.id in drawn)
    ]


def evaluate(project: Project, model: int | None = None) -> Evaluation:
    labels = Labels(project)
    return _evaluate(project, version(project, model), labels, scored_photos(project, labels))


def budget_curve(project: Project) -> list[Evaluation]:
    """Every round's model, rescored on today's audit photos."""
    labels = Labels(project)
    photos = scored_photos(project, labels)
    return [_evaluate(project, v, labels, photos) for v in versions(project) if v.kind != NETWORK]


def _evaluate(project: Project, which: Version, labels: Labels, photos: list[Photo]) -> Evaluation:
    model, scale = load_model(project, which.id), project.scale
    shares = model.probabilities(project, photos)
    photos = [photo for photo in photos if photo.id in shares]
    groups = numbered(photo.group_id for photo in photos)
    result = partial(Evaluation, which, len(photos), len(set(groups)))
    today = [scale.number(name) for name in model.classes]
    if None in today:
        return result("The classes have changed since this model. Run `workbench train`.")
    if not project.settings.audit and not photos:
        return result("This project holds no photos out, so accuracy cannot be measured.")
    if len(set(groups)) < MIN_GROUPS:
        return result(
            f"Too few audit photos for a figure: {len(photos)} are graded, from {len(set(groups))} "
            f"groups, and it takes {MIN_GROUPS} groups. Each batch from `workbench pick` adds some."
        )
    truth = np.array([labels.of[photo.id] for photo in photos])
    called = np.array(today)[model.decide([shares[photo.id] for photo in photos])]
    count = len(scale.classes)
    estimate = partial(metrics.estimate, truth=truth, called=called, groups=groups, classes=count)
    matrix = metrics.confusion(truth, called, count).astype(int)
    true_class, called_class = np.indices(matrix.shape)
    classes = [
        ClassScore(
            name,
            int(matrix[number].sum()),
            estimate(metrics.share_of(called_class == number, true_class == number))
            if number in truth
            else None,
        )
        for number, name in enumerate(scale.classes)
    ]
    can_miss = (scale.healthy or scale.ordered) and (truth != (scale.healthy_number or 0)).any()
    return result(
        accuracy=estimate(metrics.accuracy),
        macro_f1=estimate(metrics.macro_f1),
        missed=estimate(metrics.missed(count, scale.healthy_number)) if can_miss else None,
        classes=classes,
        confusion=matrix.tolist(),
    )
