"""`add`: registers photos, embeds them and groups them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.importers import metadata
from workbench.importers.labels import import_folder_labels
from workbench.importers.scanning import File, scan
from workbench.store.photos import all_photos, flaws
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError


@dataclass(frozen=True)
class Added:
    added: int
    photos: int
    groups: int
    labelled: int
    unreadable: dict[str, str]
    """The reason, by file."""
    flagged: dict[str, str]
    """Photos that went in but look hard to grade."""
    notes: list[str]
    ids: list[str]
    """Of the new photos."""


def add(
    project: Project,
    paths: Sequence[str | Path],
    table: str | Path | None = None,
    labels_from_folders: bool = False,
) -> Added:
    """Adds the photos below `paths`. Files that were read before are not opened again.

    Under torchrun the processes share the work, and all but the first return an empty result.
    """
    if os.environ.get("RANK", "0") != "0":
        _register(project, [])
        return Added(0, 0, 0, 0, {}, {}, [], [])
    for path in paths:
        if not Path(path).exists():
            raise WorkbenchError(
                f"{path} does not exist. Check the name, and that its drive is on."
            )
    details = metadata.read(Path(table)) if table else None
    with project.lock("add"):
        before = {key for (key,) in project.db.execute("SELECT id FROM photos WHERE NOT removed")}
        found = scan(project, paths)
        if not found.paths and not before:
            raise WorkbenchError(f"There are no photos in {', '.join(map(str, paths))}.")
        with project.transaction():
            sources = [(project.stored_path(path), labels_from_folders) for path in paths]
            project.db.executemany("REPLACE INTO sources VALUES (?, ?)", sources)
        _register(project, found.changed)
        # Earlier tables also name the plants of photos that arrive later.
        earlier = metadata.remembered(project)
        if found.changed or any(earlier.values()):
            for known in earlier:
                if not (details and known.samefile(details.path)):
                    metadata.apply(project, metadata.read(known))
        notes = metadata.apply(project, details) if details else []
        if project.recall("regroup"):
            from workbench.features.grouping import regroup
            from workbench.models.warming import warm_cache

            regroup(project)
            warm_cache(project)
        labelled = 0
        if labels_from_folders:
            imported = import_folder_labels(project, found.paths)
            labelled, notes = imported.imported, notes + imported.notes
    photos, scanned = all_photos(project), set(found.paths)
    problems = project.db.execute("SELECT path, problem FROM files WHERE problem IS NOT NULL")
    unreadable = {path: why for path, why in problems if path in scanned} | found.passed_over
    new, flawed = [photo for photo in photos if photo.id not in before], flaws(photos)
    if any(photo.plant is None for photo in new):
        notes.append(metadata.NO_PLANT_IDS)
    return Added(
        added=len(new),
        photos=len(photos),
        groups=len({photo.group_id for photo in photos}),
        labelled=labelled,
        unreadable=unreadable,
        flagged={p.paths[0]: flawed[p.id] for p in new if p.id in flawed and p.paths},
        notes=notes,
        ids=[photo.id for photo in new],
    )


def _register(project: Project, files: Sequence[File]) -> None:
    if files or "WORLD_SIZE" in os.environ:
        from workbench.features.registering import register

        register(project, files)
