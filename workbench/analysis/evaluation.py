"""`evaluate` and the budget curve: models scored on today's audit photos."""

from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from active_learning import metrics
from active_learning.arrays import Bools, Floats, Ints, numbered
from active_learning.decision import decide
from active_learning.metrics import Estimate
from workbench.models.model import Model, load_model
from workbench.store.answers import Labels
from workbench.store.audit import audit_sample
from workbench.store.photos import Photo
from workbench.store.project import Project
from workbench.store.scales import Scale
from workbench.store.versions import ASIDE, Version, version, versions
from workbench.support.formatting import percent

MIN_GROUPS = 10


@dataclass(frozen=True)
class ClassScore:
    name: str
    photos: int
    sensitivity: Estimate | None
    """Each is None where no photo counts towards it."""
    specificity: Estimate | None
    precision: Estimate | None


@dataclass(frozen=True)
class Evaluation:
    model: Version
    photos: int
    groups: int
    note: str = ""
    """Why there are no figures, when there are none."""
    accuracy: Estimate | None = None
    macro_f1: Estimate | None = None
    macro_recall: Estimate | None = None
    kappa: Estimate | None = None
    missed: Estimate | None = None
    """Infested plants called healthy; on a scale with no healthy class, plants graded too low."""
    classes: list[ClassScore] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)
    """The true class by row."""


def scored_photos(project: Project, labels: Labels) -> list[Photo]:
    """Labelled audit photos that were drawn at random or belong to a census."""
    return audit_sample(project, labels).photos


def evaluate(project: Project, model: int | None = None) -> Evaluation:
    labels = Labels(project)
    return _evaluate(
        project, version(project, model), labels, scored_photos(project, labels), by_class=True
    )


def budget_curve(project: Project) -> list[Evaluation]:
    """Every round's model, rescored on today's audit photos, without the figures by class."""
    labels = Labels(project)
    photos = scored_photos(project, labels)
    return [_evaluate(project, v, labels, photos) for v in versions(project) if v.kind not in ASIDE]


@dataclass(frozen=True)
class Scored:
    """A model's answers for some labelled photos, in today's classes."""

    photos: list[Photo]
    truth: Ints
    called: Ints
    probabilities: Floats

    @classmethod
    def of(
        cls,
        project: Project,
        model: Model,
        shares: dict[str, Floats],
        labels: Labels,
        photos: list[Photo],
    ) -> "Scored":
        today = [project.scale.number(name) for name in model.classes]
        photos = [photo for photo in photos if photo.id in shares and None not in today]
        rows = np.array([shares[photo.id] for photo in photos]).reshape(-1, len(today))
        merge = np.eye(len(project.scale.classes))[[number or 0 for number in today]]
        truth = np.array([labels.of[photo.id] for photo in photos], dtype=int)
        return cls(
            photos, truth, merge.argmax(axis=1)[decide(rows, model.classifier.rule)], rows @ merge
        )

    @cached_property
    def groups(self) -> Ints:
        return numbered(photo.group_id for photo in self.photos)

    def estimate(self, metric: metrics.Metric) -> Estimate:
        return metrics.estimate(
            metric, self.truth, self.called, self.groups, self.probabilities.shape[1]
        )


def _evaluate(
    project: Project, which: Version, labels: Labels, photos: list[Photo], by_class: bool = False
) -> Evaluation:
    model, scale = load_model(project, which.id), project.scale
    scored = Scored.of(project, model, model.probabilities(project, photos), labels, photos)
    groups = len(set(scored.groups))
    result = partial(Evaluation, which, len(scored.photos), groups)
    if any(scale.number(name) is None for name in model.classes):
        return result("The classes have changed since this model. Run `workbench train`.")
    if not project.settings.audit and not photos:
        return result("This project holds no photos out, so accuracy cannot be measured.")
    if groups < MIN_GROUPS:
        return result(
            f"Too few audit photos for a figure: {len(scored.photos)} are graded, from {groups} "
            f"groups, and it takes {MIN_GROUPS} groups. Each batch from `workbench pick` adds some."
        )
    count = len(scale.classes)
    matrix = metrics.confusion(scored.truth, scored.called, count).astype(int)
    can_miss = scale.can_miss and (scored.truth != (scale.healthy_number or 0)).any()
    return result(
        accuracy=scored.estimate(metrics.accuracy),
        macro_f1=scored.estimate(metrics.macro_f1),
        macro_recall=scored.estimate(metrics.macro_recall),
        kappa=scored.estimate(metrics.kappa(count, scale.ordered))
        if len(set(scored.truth)) > 1
        else None,
        missed=scored.estimate(metrics.missed(count, scale.healthy_number)) if can_miss else None,
        classes=[_class_score(scored, n, name) for n, name in enumerate(scale.classes) if by_class],
        confusion=matrix.tolist(),
    )


def _class_score(scored: Scored, number: int, name: str) -> ClassScore:
    is_it, called_it = scored.truth == number, scored.called == number

    def right_among(photos: Bools) -> Estimate | None:
        if not photos.any():
            return None
        wrong = (is_it != called_it)[photos].astype(int)
        return metrics.estimate(metrics.accuracy, 0 * wrong, wrong, scored.groups[photos], 2)

    return ClassScore(
        name, int(is_it.sum()), right_among(is_it), right_among(~is_it), right_among(called_it)
    )


def named_figures(scored: Evaluation, scale: Scale) -> dict[str, Estimate]:
    figures = {
        "Accuracy": scored.accuracy,
        "Macro-F1": scored.macro_f1,
        "Macro recall": scored.macro_recall,
        "Weighted kappa" if scale.ordered else "Kappa": scored.kappa,
        scale.missed_name: scored.missed,
    }
    return {name: figure for name, figure in figures.items() if figure}


def card_scores(project: Project, model: int) -> dict[str, Any]:
    """A model's evaluation, as a bundle's manifest holds it."""
    scored = evaluate(project, model)
    in_words = {name: percent(one) for name, one in named_figures(scored, project.scale).items()}
    values = {key: value for key, value in asdict(scored).items() if key != "model"}
    return values | {"in_words": in_words}
