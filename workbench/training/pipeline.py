"""Fits a recipe to some labels. `train`, `compare` and `sweep` all come through here."""

from dataclasses import dataclass, replace

import numpy as np

from active_learning import metrics
from active_learning.arrays import numbered
from active_learning.decision import threshold_rule
from workbench.features.spec import (
    NETWORK_BRANCH,
    Branch,
    Encoder,
    input_size,
    prepared,
    working_encoder,
)
from workbench.models.model import Model
from workbench.store.project import Project
from workbench.store.splits import TrainingSet
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import points
from workbench.training.dense_head import fit_dense_head
from workbench.training.ensembles import MIN_GROUPS, Ensemble
from workbench.training.pretraining import pretrained_branch
from workbench.training.quick import fit_quick, with_macro_f1_rule, with_network
from workbench.training.recipe import Decision, Recipe
from workbench.training.workspace import Workspace, is_first_process

PRETRAINING_SHARE = 0.5


@dataclass(frozen=True)
class Fitted:
    model: Model
    notes: list[str]
    without_pseudo_labels: Model | None = None


def encoder_for(project: Project, recipe: Recipe) -> Encoder:
    """What the recipe leaves unsaid is as in the project."""
    own = working_encoder(project)
    branches = tuple(map(Branch, recipe.backbones))
    branches = branches or ((NETWORK_BRANCH,) if recipe.network else own.branches)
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


def fit(space: Workspace, recipe: Recipe, encoder: Encoder, training: TrainingSet) -> Fitted | None:
    """Under torchrun, all processes but the first return None."""
    project, notes, plain = space.project, list[str](), None
    training.require(MIN_GROUPS if recipe.network or recipe.head else 2, "This recipe")
    if recipe.pretraining:
        share = PRETRAINING_SHARE / len(encoder.branches)
        branches = [
            pretrained_branch(space, encoder, branch, training.photos, recipe.pretraining, share)
            for branch in encoder.branches
        ]
        encoder = replace(encoder, branches=tuple(branches))
    if recipe.network:
        ensemble = Ensemble(space, recipe, encoder, training)
        model, plain = ensemble.fit()
    if not is_first_process():
        return None
    if recipe.head:
        model, note = fit_dense_head(space, recipe.head, encoder, training)
        notes += filter(None, [note])
    elif not recipe.network:
        model = fit_quick(project, encoder, training).model

    def finished(model: Model) -> Model:
        if recipe.network and recipe.network.with_quick_head:
            quick = fit_quick(project, working_encoder(project), training)
            model = with_network(project, quick, model, training.labels).model
        elif (recipe.network or recipe.head) and not recipe.decision:
            model = with_macro_f1_rule(project, model, training.photos, training.labels.values())
        return (
            _with_thresholds(project, model, training, recipe.decision)
            if recipe.decision
            else model
        )

    model, plain = finished(model), plain and finished(plain)
    if recipe.gate:
        rare = ", ".join(model.classes[number] for number in ensemble.rare)
        notes.append(
            f"The gate names {rare}." if rare else "No class is rare, so there is no gate."
        )
    if plain:
        notes.append(_with_and_without(model, plain, training, ensemble.guesses))
    elif recipe.pseudo_labels:
        notes.append("Every photo has a label, so there are no pseudo-labels.")
    return Fitted(model, notes, plain)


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


def _with_and_without(model: Model, plain: Model, training: TrainingSet, guesses: int) -> str:
    fair = model.fairly_held_out
    photos, classes = [photo for photo in training.labelled if photo.id in fair], len(model.classes)
    truth = np.array([training.labels[photo.id] for photo in photos])
    new, old = (one.decide([one.held_out[photo.id] for photo in photos]) for one in (model, plain))
    groups = numbered(photo.group_id for photo in photos)
    change = metrics.difference(metrics.accuracy, truth, new, old, groups, classes)
    return (
        f"On {len(photos)} held-out labels, accuracy is {np.mean(new == truth):.1%} with about "
        f"{guesses} pseudo-labels and {np.mean(old == truth):.1%} without: {points(change)} points."
    )
