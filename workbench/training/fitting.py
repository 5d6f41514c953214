"""`train` in all its forms. Each chooses a recipe; `_train_by` fits, stores and promotes it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.models.adoption import adopted_number
from workbench.models.model import Model
from workbench.models.storing import load_model, save_model
from workbench.models.warming import warm_cache
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.settings import validated
from workbench.store.splits import SAMPLE, training_set
from workbench.store.versions import (
    FINE_TUNED,
    NETWORK,
    QUICK,
    RECIPE,
    SMALL,
    TRIAL,
    Version,
    model_with_inputs,
    put_into_use,
    stored_model,
    version,
)
from workbench.support.errors import WorkbenchError
from workbench.support.progress import say
from workbench.training.candidates import review_backbones
from workbench.training.detail import raise_detail
from workbench.training.inputs import training_inputs
from workbench.training.pipeline import encoder_for, fit
from workbench.training.promotion import judge
from workbench.training.recipe import Recipe, read_recipe, suited_recipe
from workbench.training.workspace import Workspace, workspace_for

NETWORK_SAMPLE = 10_000
"""Networks learn from the unlabelled photos too, so they take more of them than heads do."""


def train(project: Project, quick_only: bool = False, unattended: bool = False) -> Version:
    """Fits the quick model, averaged with the fine-tuned network for as long as that helps.

    Unattended, the model goes into use only if it passes the promotion test.
    """
    with project.lock("train"):
        labels = Labels(project)
        notes = review_backbones(project, labels)
        if not model_with_inputs(project, training_inputs(project, labels, not quick_only)):
            notes += raise_detail(project, labels)
        inputs = training_inputs(project, labels, not quick_only)
        if not (number := model_with_inputs(project, inputs)):
            adopted = None if quick_only else adopted_number(project)
            network = load_model(project, adopted) if adopted else None
            space = Workspace(project, deadline=0)
            number = _train_by(
                space, read_recipe("default", False), QUICK, unattended, network, notes
            )
        elif not unattended:
            put_into_use(project, number)
    warm_cache(project)
    return version(project, number)


def finetune(
    project: Project,
    minutes: float | None = None,
    backbone: str | None = None,
    size: int | None = None,
    members: int = 1,
    from_scratch: bool = False,
    teach: bool = True,
    unattended: bool = False,
) -> Version | None:
    """Fine-tunes networks and averages them with the quick model.

    With `teach`, they also learn that model's probabilities for the unlabelled photos, and its
    maps. Later calls of `train` keep the networks only while they help. Unattended, this only
    stores them. Under torchrun, all processes but the first return None.
    """
    changes = {"folds": members, "taught": teach, "from_scratch": from_scratch}
    recipe = _with_options("finetune", backbone, size, changes)
    return _train_for(project, minutes, recipe, FINE_TUNED, unattended)


def distil(
    project: Project,
    minutes: float | None = None,
    backbone: str | None = None,
    size: int | None = None,
    unattended: bool = False,
) -> Version | None:
    """Teaches one small network what the model in use knows.

    It goes into use, unless `unattended`.
    """
    return _train_for(
        project, minutes, _with_options("small", backbone, size, {}), SMALL, unattended
    )


def train_recipe(
    project: Project, recipe: str | Path, minutes: float | None = None, laptop: bool | None = None
) -> Version | None:
    """Trains by a ready recipe or a recipe file, and puts the model into use.

    Under torchrun, all processes but the first return None.
    """
    settings, title = suited_recipe(recipe, laptop)
    say(f"Training by the recipe {title}, for up to {minutes or settings.minutes:g} minutes.")
    return _train_for(project, minutes, settings, RECIPE, notes=[f"Recipe {title}."])


def _with_options(
    name: str, backbone: str | None, size: int | None, network: dict[str, Any]
) -> Recipe:
    values = read_recipe(name, laptop=False).model_dump()
    values["network"] |= network
    options = {"backbones": [backbone] if backbone else [], "size": size}
    return validated(Recipe, values | options, "the options")


def _train_for(
    project: Project,
    minutes: float | None,
    recipe: Recipe,
    kind: str,
    unattended: bool = False,
    notes: Sequence[str] = (),
) -> Version | None:
    teacher = None
    if recipe.network and recipe.network.distil:
        teacher = load_model(project, cost=1)
        if teacher.classes != project.scale.classes:
            raise WorkbenchError(
                "The classes have changed since this model. Run `workbench train`."
            )
        notes = [*notes, f"Distilled from model {version(project).id}."]
    with workspace_for(project, minutes or recipe.minutes) as space:
        number = _train_by(space, recipe, kind, unattended, teacher, notes)
    if number is None:
        return None
    warm_cache(project)
    return version(project, number)


def _train_by(
    space: Workspace,
    recipe: Recipe,
    kind: str,
    unattended: bool,
    earlier: Model | None,
    notes: Sequence[str],
) -> int | None:
    """The new model's number. Of unattended trainings, only the quick one promotes its model."""
    project = space.project
    labels, encoder = Labels(project), encoder_for(project, recipe)
    training = training_set(project, labels, sample=NETWORK_SAMPLE if recipe.takes_time else SAMPLE)
    if earlier and recipe.network:  # A student sees photos as its teacher does.
        encoder = replace(encoder, steps=earlier.encoder.steps, finder=earlier.encoder.finder)
    if not (fitted := fit(space, recipe, encoder, training, earlier)):
        return None
    notes, promote, stored = [*notes, *fitted.notes], not unattended, recipe.model_dump_json()
    with_network = bool(earlier) or kind != QUICK
    if unattended and kind == QUICK:
        promote, why = judge(project, fitted.model, labels)
        notes.append(why)

    def save(model: Model, kind: str, recipe: str, inputs: str, verdict: str) -> int:
        ahead = fitted.forecast if model is fitted.model else None
        return save_model(project, model, kind, recipe, inputs, labels.spent, verdict, ahead)

    with project.transaction():
        if fitted.network and kind == QUICK:
            kind, stored = FINE_TUNED, stored_model(project, project.recall("network")).recipe or ""
        elif fitted.network and kind == FINE_TUNED:
            number = save(fitted.network, NETWORK, stored, "", " ".join(notes))
            if fitted.overtaken:
                project.remember("network", number)
            if unattended:
                return number
        if plain := fitted.without_pseudo_labels:
            same = recipe.model_copy(update={"pseudo_labels": None}).model_dump_json()
            number = save(plain, TRIAL, same, "", f"{notes[0]} Without pseudo-labels.")
            notes.append(f"Model {number} is the one without.")
        # `train` takes a model with just these inputs for its own, so other kinds add their name.
        inputs = training_inputs(project, labels, with_network)
        if kind == FINE_TUNED and not fitted.overtaken:
            inputs = ""
            notes.append("`workbench train` goes back to the quick model.")
        elif kind in (SMALL, RECIPE):
            inputs += f" {kind}"
        number = save(fitted.model, kind, stored, inputs, " ".join(notes))
        if promote:
            put_into_use(project, number)
    return number
