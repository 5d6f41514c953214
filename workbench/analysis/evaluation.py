"""`evaluate` and the budget curve: models scored on today's audit photos."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from active_learning import metrics
from active_learning.arrays import Bools
from active_learning.concordance import concordance
from active_learning.metrics import Estimate
from exporters.runtime.values import value_and_range
from workbench.analysis.scoring import Basis, Scored, cross_validated, on_audit
from workbench.models.storing import load_model
from workbench.store.answers import Labels
from workbench.store.audit import AuditSample, audit_sample
from workbench.store.project import Project
from workbench.store.scales import Scale
from workbench.store.splits import audit_groups
from workbench.store.versions import ASIDE, Version, version, versions
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted, decimal, percent

MIN_GROUPS = 10
"""Below this the bootstrap of groups has too little to draw from."""
MIN_CROSS_VALIDATED_GROUPS, MIN_CROSS_VALIDATED_PHOTOS = 5, 20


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
    basis: Basis = "audit"
    """The training labels are cross-validated only where the audit cannot give a figure."""
    about: str = ""
    """What the figures rest on."""
    accuracy: Estimate | None = None
    macro_f1: Estimate | None = None
    macro_recall: Estimate | None = None
    kappa: Estimate | None = None
    missed: Estimate | None = None
    """Infested photos called healthy; on a scale with no healthy class, photos graded too low."""
    within_one: Estimate | None = None
    """This and the next three are for numeric scales."""
    concordance: Estimate | None = None
    bias_factor: Estimate | None = None
    mean_error: Estimate | None = None
    figures: dict[str, str] = field(default_factory=dict)
    """All of them in words, by name."""
    classes: list[ClassScore] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)
    """Scored photos, unweighted, with the true class by row."""


def evaluate(project: Project, model: int | None = None) -> Evaluation:
    return evaluate_with_answers(project, model)[0]


def evaluate_with_answers(
    project: Project, model: int | None = None
) -> tuple[Evaluation, Scored | None]:
    labels = Labels(project)
    result, scored = _evaluate(
        project, version(project, model), labels, audit_sample(project, labels)
    )
    if scored:
        classes = [_class_score(scored, *one) for one in enumerate(project.scale.classes)]
        result = replace(result, classes=classes)
    return result, scored


def budget_curve(project: Project) -> list[Evaluation]:
    """Every round's model, rescored on today's labels, without the figures by class."""
    labels = Labels(project)
    sample = audit_sample(project, labels)
    rounds = [one for one in versions(project) if one.kind not in ASIDE]
    found = []
    for one in rounds:
        try:
            found.append(_evaluate(project, one, labels, sample)[0])
        except WorkbenchError as error:  # One old model that is lost must not hide the others.
            if one.current:
                raise
            found.append(Evaluation(one, 0, 0, note=str(error)))
    return found


def card_scores(project: Project, model: int) -> dict[str, Any]:
    """A model's evaluation, as a bundle's manifest holds it."""
    values = asdict(evaluate(project, model))
    del values["model"]
    values["in_words"] = values.pop("figures")
    return values


def _evaluate(
    project: Project, which: Version, labels: Labels, sample: AuditSample
) -> tuple[Evaluation, Scored | None]:
    model, groups = load_model(project, which.id), len({p.group_id for p in sample.photos})
    nothing = Evaluation(which, len(sample.photos), groups)
    if any(project.scale.number(name) is None for name in model.classes):
        note = "The classes have changed since this model. Run `workbench train`."
        return replace(nothing, note=note), None
    if groups >= MIN_GROUPS:
        scored, about = on_audit(project, model, sample), _about_audit(sample, groups)
    else:
        scored, why = (
            cross_validated(project, model, labels),
            _why_no_audit(project, sample, groups),
        )
        groups = len(set(scored.groups))
        if groups < MIN_CROSS_VALIDATED_GROUPS or len(scored.photos) < MIN_CROSS_VALIDATED_PHOTOS:
            return replace(nothing, note=f"{why} Too few labels can be cross-validated."), None
        about = (
            f"Cross-validated on {counted(len(scored.photos), 'training label')} from {groups} "
            "groups, each predicted by a fit without its group. This is no audit figure: it "
            f"describes the labelled photos, and picked ones are harder than the rest. {why}"
        )
    result = Evaluation(which, len(scored.photos), groups, basis=scored.basis, about=about)
    result = _with_figures(result, scored, project.scale)
    return replace(result, figures=_in_words(result, project.scale)), scored


def _about_audit(sample: AuditSample, groups: int) -> str:
    about = f"On {len(sample.photos)} audit photos from {groups} groups, drawn at random"
    if len(set(sample.weights)) > 1:
        about += " and weighted to stand for today's photos"
    about += "."
    if sample.uncovered:
        about += (
            f" Nothing has been drawn and graded from {counted(sample.uncovered, 'newer photo')}"
            ", so the intervals allow for any result there. The next batches narrow them."
        )
    if sample.corrected:
        about += (
            f" The first, blind grade counts for {counted(sample.corrected, 'photo')} whose grade "
            "was changed once there was a model."
        )
    return about


def _why_no_audit(project: Project, sample: AuditSample, groups: int) -> str:
    held = audit_groups(project)
    if not held:
        return "This project holds no photos out for an audit."
    if held < MIN_GROUPS:
        return (
            f"The audit holds only {counted(held, 'group')} and a figure takes {MIN_GROUPS}, so "
            "it needs photos of more plants, and not more grades."
        )
    return (
        f"Too few audit photos were drawn at random and graded: {len(sample.photos)}, from "
        f"{counted(groups, 'group')}, and a figure takes {MIN_GROUPS} groups. Each batch from "
        "`workbench pick` adds some, and so does `labels import --random-sample`."
    )


def _with_figures(result: Evaluation, scored: Scored, scale: Scale) -> Evaluation:
    count = len(scale.classes)
    result = replace(
        result,
        accuracy=scored.estimate(metrics.accuracy),
        macro_f1=scored.estimate(metrics.macro_f1),
        macro_recall=scored.estimate(metrics.macro_recall),
        confusion=metrics.confusion(scored.truth, scored.predicted, count).astype(int).tolist(),
    )
    if len(set(scored.truth)) > 1:
        result = replace(result, kappa=scored.estimate(metrics.kappa(count, scale.ordered)))
    if scale.can_miss and (scored.truth != (scale.healthy_number or 0)).any():
        missed = scored.estimate(metrics.missed(count, scale.healthy_number))
        result = replace(result, missed=missed)
    if numeric := scale.numeric:
        truth = np.array([scored.labels.value(photo.id) for photo in scored.photos], float)
        values = value_and_range(scored.probabilities, numeric.edges, numeric.unit)[:, 0]
        agreement = concordance(truth, values, scored.groups, scored.weights)
        result = replace(result, within_one=scored.estimate(metrics.within_one), **vars(agreement))
    return result


def _in_words(result: Evaluation, scale: Scale) -> dict[str, str]:
    figures = [
        ("Accuracy", result.accuracy, percent),
        ("Macro-F1", result.macro_f1, percent),
        ("Macro recall", result.macro_recall, percent),
        ("Weighted kappa" if scale.ordered else "Kappa", result.kappa, decimal),
        (scale.missed_name, result.missed, percent),
        ("Within one grade", result.within_one, percent),
        ("Lin's concordance", result.concordance, decimal),
        ("Bias factor", result.bias_factor, decimal),
        ("Mean signed error", result.mean_error, decimal),
    ]
    return {name: written(figure) for name, figure, written in figures if figure}


def _class_score(scored: Scored, number: int, name: str) -> ClassScore:
    is_it, predicted_it = scored.truth == number, scored.predicted == number

    def right_among(photos: Bools) -> Estimate | None:
        if not photos.any():
            return None
        wrong, weights = (is_it != predicted_it)[photos].astype(int), scored.weights[photos]
        # The uncovered photos are taken to have the same class shares.
        uncovered = float(scored.uncovered * weights.sum() / scored.weights.sum())
        return metrics.estimate(
            metrics.accuracy, 0 * wrong, wrong, scored.groups[photos], 2, weights, uncovered
        )

    return ClassScore(
        name, int(is_it.sum()), right_among(is_it), right_among(~is_it), right_among(predicted_it)
    )
