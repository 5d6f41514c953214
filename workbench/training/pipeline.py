"""Fits a recipe to some labels. Every model comes through here, and only networks load torch."""

from dataclasses import dataclass, replace

import numpy as np

from active_learning import metrics
from active_learning.arrays import numbered
from active_learning.decision import threshold_rule
from active_learning.forecast import Forecast
from workbench.features.spec import (
    NETWORK_BRANCH,
    Branch,
    Encoder,
    detail,
    input_size,
    prepared,
    working_encoder,
)
from workbench.models.model import Model
from workbench.store.project import Project
from workbench.store.splits import TrainingSet
from workbench.support.distributed import is_first_process
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import points
from workbench.training.quick import (
    RULE_PHOTOS,
    QuickFit,
    fit_quick,
    with_macro_f1_rule,
    with_network,
)
from workbench.training.recipe import Decision, Recipe
from workbench.training.students import better_student
from workbench.training.workspace import Workspace

PRETRAINING_SHARE = 0.5
MIN_GROUPS = 20
SMALL_SIZE = 480
"""Up to this size the default network needs less arithmetic than EfficientNetV2-B0 at 256 px."""


@dataclass(frozen=True)
class Fitted:
    model: Model
    notes: list[str]
    without_pseudo_labels: Model | None = None
    forecast: Forecast | None = None
    network: Model | None = None
    """The part of the model that later quick models may join."""
    overtaken: bool = False
    """Whether the model is better with that network than without."""


def encoder_for(project: Project, recipe: Recipe) -> Encoder:
    """What the recipe leaves unsaid is as in the project."""
    own = working_encoder(project)
    branches = tuple(map(Branch, recipe.backbones))
    plain = tuple(replace(b, zoom=b.zoom * b.reduce, reduce=1) for b in own.branches)
    branches = branches or ((NETWORK_BRANCH,) if recipe.network else plain)
    if recipe.network and recipe.network.distil:
        size = recipe.size or min(project.scale.size, SMALL_SIZE)
        width, height = (
            side * (1 if recipe.size else detail(project)) for side in input_size(project, size)
        )
        return replace(own, branches=branches, width=width, height=height)
    if not (recipe.network or recipe.backbones or recipe.size):
        return prepared(project, own, recipe.preprocess)
    if not (recipe.network and recipe.network.with_quick_head):
        return prepared(
            project, Encoder(branches, *input_size(project, recipe.size)), recipe.preprocess
        )
    zoom = (recipe.size or project.scale.size) / project.scale.size
    if zoom > 1 or prepared(project, own, recipe.preprocess) != own:
        raise WorkbenchError(
            "A network that joins the quick head sees photos as the project does, at a size of at "
            f"most {project.scale.size}. Change `size` or `preprocess` in workbench.toml."
        )
    return replace(own, branches=tuple(replace(branch, zoom=zoom) for branch in branches))


def fit(
    space: Workspace,
    recipe: Recipe,
    encoder: Encoder,
    training: TrainingSet,
    earlier: Model | None = None,
) -> Fitted | None:
    """`earlier` is a model to build on: the one to distil, or a network for the quick one to join.

    Under torchrun, all processes but the first return None.
    """
    project = space.project
    if recipe.takes_time and not (recipe.network and recipe.network.distil):
        training.require(MIN_GROUPS if recipe.network or recipe.head else 2, "This training")
    if recipe.pretraining:
        from workbench.training.pretraining import pretrained_branch

        share = PRETRAINING_SHARE / len(encoder.branches)
        branches = [
            pretrained_branch(space, encoder, branch, training.photos, recipe.pretraining, share)
            for branch in encoder.branches
        ]
        encoder = replace(encoder, branches=tuple(branches))
    if recipe.network:
        fitted = _networks(space, recipe, encoder, training, earlier)
    elif not is_first_process():
        return None
    elif recipe.head:
        from workbench.training.dense_head import fit_dense_head

        model, note = fit_dense_head(space, recipe.head, encoder, training)
        fitted = Fitted(_with_rule(project, model, training), [note] if note else [])
    else:
        quick = fit_quick(project, encoder, training)
        fitted = Fitted(quick.model, [], forecast=quick.pool.forecast)
        if earlier:
            joined = _joined(project, quick, earlier, training)
            fitted = joined if joined.overtaken else replace(fitted, notes=joined.notes)
    if not fitted:
        return None
    model, plain = fitted.model, fitted.without_pseudo_labels
    if recipe.decision:
        model = _with_thresholds(project, model, training, recipe.decision)
        plain = plain and plain.with_rule(model.classifier.rule)
    notes = [*fitted.notes, _with_and_without(model, plain, training)] if plain else fitted.notes
    return replace(fitted, model=model, without_pseudo_labels=plain, notes=notes)


def _networks(
    space: Workspace, recipe: Recipe, encoder: Encoder, training: TrainingSet, teacher: Model | None
) -> Fitted | None:
    from workbench.training.ensembles import Ensemble

    project, ensemble = space.project, Ensemble(space, recipe, encoder, training, teacher)
    model, plain = ensemble.fit()
    if not is_first_process():
        return None
    if recipe.network and recipe.network.with_quick_head:
        quick = fit_quick(project, working_encoder(project), training)
        fitted = _joined(project, quick, model, training)
        plain = plain and _joined(project, quick, plain, training).model
    else:
        fitted = Fitted(_with_rule(project, model, training), [])
        plain = plain and _with_rule(project, plain, training)
    notes = list(fitted.notes)
    if teacher:
        student, said = better_student(project, teacher, fitted.model, encoder, training)
        fitted = replace(fitted, model=student)
        notes += [*said, _agreement(project, student, teacher, training)]
    if recipe.gate:
        rare = ", ".join(model.classes[number] for number in ensemble.rare)
        notes.append(
            f"The gate names {rare}." if rare else "No class is rare, so there is no gate."
        )
    if plain:
        notes.append(f"Each fold had about {ensemble.guesses} pseudo-labels.")
    elif recipe.pseudo_labels:
        notes.append("Every photo has a label, so there are no pseudo-labels.")
    return replace(fitted, notes=notes, without_pseudo_labels=plain)


def _joined(project: Project, quick: QuickFit, network: Model, training: TrainingSet) -> Fitted:
    blend = with_network(project, quick, network, training)
    return Fitted(
        blend.model,
        [blend.verdict],
        forecast=quick.pool.forecast,
        network=network,
        overtaken=blend.overtaken,
    )


def _with_rule(project: Project, model: Model, training: TrainingSet) -> Model:
    return with_macro_f1_rule(project, model, training.photos, training.labels.values())


def _agreement(project: Project, student: Model, teacher: Model, training: TrainingSet) -> str:
    photos = training.photos[:RULE_PHOTOS]
    taught, learnt = (model.probabilities(project, photos) for model in (teacher, student))
    both = [key for key in learnt if key in taught]
    same = student.decide([learnt[k] for k in both]) == teacher.decide([taught[k] for k in both])
    return f"It agrees with its teacher on {same.mean():.1%} of the photos that it learnt from."


def _with_thresholds(
    project: Project, model: Model, training: TrainingSet, decision: Decision
) -> Model:
    """On an unordered scale, all infested classes get the mean threshold."""
    scale, given = project.scale, decision.thresholds
    classes = np.arange(len(scale.classes))
    infested = classes != scale.healthy_number
    thresholds = np.full(len(classes), decision.healthy_threshold or max(given))
    places = np.linspace(0, len(given) - 1, infested.sum())
    thresholds[infested] = (
        np.interp(places, range(len(given)), given) if scale.ordered else np.mean(given)
    )
    return model.with_rule(
        threshold_rule(thresholds, np.isin(classes, list(training.labels.values())))
    )


def _with_and_without(model: Model, plain: Model, training: TrainingSet) -> str:
    out_of_fold = model.fairly_held_out
    photos, classes = (
        [photo for photo in training.labelled if photo.id in out_of_fold],
        len(model.classes),
    )
    truth = np.array([training.labels[photo.id] for photo in photos])
    new, old = (one.decide([one.held_out[photo.id] for photo in photos]) for one in (model, plain))
    groups = numbered(photo.group_id for photo in photos)
    change = metrics.difference(metrics.accuracy, truth, new, old, groups, classes)
    return (
        f"On {len(photos)} held-out labels, accuracy is {np.mean(new == truth):.1%} with "
        f"pseudo-labels and {np.mean(old == truth):.1%} without: {points(change)} points."
    )
