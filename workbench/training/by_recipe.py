"""`train --recipe`."""

from pathlib import Path

from workbench.features.hardware import device
from workbench.models.model import save_model
from workbench.models.warming import warm_cache
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.splits import training_set
from workbench.store.versions import RECIPE, TRIAL, Version, put_into_use, version
from workbench.support.progress import say
from workbench.training.inputs import training_inputs
from workbench.training.pipeline import encoder_for, fit
from workbench.training.recipe import Recipe, read_recipe, recipe_file
from workbench.training.workspace import workspace_for


def suited_recipe(name: str | Path, laptop: bool | None) -> tuple[Recipe, str]:
    """The recipe, scaled down by default where there is no GPU, and its name in words."""
    recipe = read_recipe(name, device().type == "cpu" if laptop is None else laptop)
    scaled = recipe != read_recipe(name, laptop=False)
    return recipe, recipe_file(name).stem + ", scaled down" * scaled


def train_recipe(
    project: Project, recipe: str | Path, minutes: float | None = None, laptop: bool | None = None
) -> Version | None:
    """Trains by a ready recipe or a recipe file, and puts the model into use.

    Under torchrun, all processes but the first return None.
    """
    settings, title = suited_recipe(recipe, laptop)
    minutes = minutes or settings.minutes
    with workspace_for(project, minutes) as space:
        labels = Labels(project)
        training, inputs = training_set(project, labels), training_inputs(project, labels)
        say(f"Training by the recipe {title}, for up to {minutes:g} minutes.")
        if not (fitted := fit(space, settings, encoder_for(project, settings), training)):
            return None
        notes = [f"Recipe {title}.", *fitted.notes]
        with project.transaction():
            if plain := fitted.without_pseudo_labels:
                same = settings.model_copy(update={"pseudo_labels": None}).model_dump_json()
                verdict = f"Recipe {title}, without pseudo-labels."
                number = save_model(project, plain, TRIAL, "", labels.spent, verdict, recipe=same)
                notes.append(f"Model {number} is the one without.")
            number = save_model(
                project,
                fitted.model,
                RECIPE,
                f"{inputs} {RECIPE}",
                labels.spent,
                " ".join(notes),
                recipe=settings.model_dump_json(),
            )
            put_into_use(project, number)
    warm_cache(project)
    return version(project, number)
