"""`recipes`: the ready recipes, and copies of them to edit."""

from pathlib import Path

from workbench.support.errors import WorkbenchError
from workbench.support.files import write_whole
from workbench.training.recipe import READY, read_recipe, recipe_file


def list_recipes() -> dict[str, str]:
    """What each is, by name."""
    return {name: read_recipe(path, laptop=False).about for name, path in READY.items()}


def copy_recipe(name: str, out: str | Path) -> Path:
    if Path(out).exists():
        raise WorkbenchError(f"{out} exists. Name a new file.")
    write_whole(Path(out), recipe_file(name).read_bytes())
    return Path(out)
