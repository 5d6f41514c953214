"""Where bundles have been written, so that the history also lists those outside `exports/`."""

from pathlib import Path

from workbench.store.project import Project

KEY = "bundle folders"


def record_bundle(project: Project, folder: str | Path) -> None:
    """The bundle's manifest says what it holds, so only its place is kept."""
    path = project.stored_path(folder)
    with project.transaction():
        others = [one for one in project.recall(KEY) or [] if one != path]
        project.remember(KEY, [*others, path])


def recorded_bundles(project: Project) -> list[Path]:
    """Oldest first. They may have been moved or deleted since."""
    return [project.folder / path for path in project.recall(KEY) or []]
