"""`train --recipe`."""

from pathlib import Path

from workbench.backbones.hardware import device
from workbench.labels.answers import Labels
from workbench.progress import say
from workbench.project.folder import Project
from workbench.recipes.fitting import encoder_for, fit
from workbench.recipes.recipe import Recipe, read_recipe, recipe_file
from workbench.training.inputs import training_inputs
from workbench.training.material import material_of
from workbench.training.model import save_model
from workbench.training.versions import RECIPE, TRIAL, Version, version
from workbench.training.warming import warm_cache
from workbench.tuning.workspace import workspace_for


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
        material, inputs = material_of(project, labels), training_inputs(project, labels)
        say(f"Training by the recipe {title}, for up to {minutes:g} minutes.")
        if not (fitted := fit(space, settings, encoder_for(project, settings), material)):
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
            project.remember("model", number)
    warm_cache(project)
    return version(project, number)
