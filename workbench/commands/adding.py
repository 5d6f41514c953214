"""`add`: registers photos, embeds them and groups them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.importers import metadata
from workbench.importers.field_scores import apply_field_scores
from workbench.importers.folder_labels import import_folder_labels
from workbench.importers.matching import FileNames
from workbench.importers.scanning import Scan, scan
from workbench.store import photo_files
from workbench.store.answers import Labels
from workbench.store.given_tables import Options
from workbench.store.photo_files import File
from workbench.store.photos import all_photos, flaws
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError, listed
from workbench.support.formatting import counted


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
    table: str | Path | Sequence[str | Path] | None = None,
    labels_from_folders: bool = False,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    join_on: Sequence[str] = (),
) -> Added:
    """Adds the photos below `paths`. Files that were read before are not opened again.

    Each `table` has a row for each photo, or is a plot map. `columns` names titles by role, such as
    {"group": "Plot,Plant"}. If a table cannot be used, nothing is added.
    Under torchrun the processes share the work, and all but the first return an empty result.
    """
    if os.environ.get("RANK", "0") != "0":
        _register(project, [])
        return Added(0, 0, 0, 0, {}, {}, [], [])
    tables = [Path(table)] if isinstance(table, str | Path) else [Path(one) for one in table or []]
    if not tables and (columns or sheet or join_on or not paths):
        raise WorkbenchError("Name a folder of photos, and for options about columns a --table.")
    for path in paths:
        if not Path(path).exists():
            raise WorkbenchError(
                f"{path} does not exist. Check the name, and that its drive is on."
            )
    folders = [project.stored_path(path) for path in paths]
    with project.lock("add"):
        options = Options(dict(columns or {}), sheet, list(join_on), folders)
        given = metadata.read_given(project, tables, options)
        before, found = photo_files.photo_ids(project, with_removed=False), scan(project, paths)
        if not found.paths and not before:
            raise WorkbenchError(f"There are no photos in {', '.join(folders) or 'the project'}.")
        if given:
            names = FileNames(project, found.paths, folders)
            for details in given:
                metadata.check(project, details, names)
        photo_files.set_sources(project, dict.fromkeys(folders, labels_from_folders))
        _register(project, found.changed)
        notes = _follow_files(project, folders, found)
        notes += _describe_and_group(project, given)
        labelled = 0
        if labels_from_folders:
            imported = import_folder_labels(project)
            labelled, notes = imported.imported, notes + imported.notes
            if imported.overruled:
                notes.append(f"Folders overruled {counted(imported.overruled, 'label')}.")
    photos, scanned = all_photos(project), set(found.paths)
    problems = photo_files.file_problems(project).items()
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


def _follow_files(project: Project, folders: list[str], found: Scan) -> list[str]:
    """Forgets where moved photos were, and removes those that were overwritten. Returns notes."""
    seen, scanned, left = set(found.paths), photo_files.Folders(project, folders), []
    for copies in photo_files.files_of_photos_with_copies(project).values():
        if not seen.isdisjoint(copies):
            left += [
                path
                for path in set(copies) - seen
                if path in scanned and not (project.folder / path).exists()
            ]
    photo_files.forget_files(project, left)
    if not (gone := photo_files.retire_overwritten(project)):
        return []
    labelled = Labels(project, with_removed=True).votes
    lines = [
        (path or key) + (", which had a label" if key in labelled else "")
        for key, path in gone.items()
    ]
    return [
        "These files now hold another picture, which counts as a new photo. The old one is "
        f"removed, and comes back with its label if its original is added:{listed(sorted(lines))}"
    ]


def _describe_and_group(project: Project, given: list[metadata.Details]) -> list[str]:
    notes = []
    pending = project.recall("regroup") or metadata.edited_tables(project)
    if pending:
        notes += metadata.apply_earlier(project, but=given)
    for details in given:
        notes += metadata.apply(project, details)
    if scored := apply_field_scores(project):
        notes.append(f"Gave {counted(scored, 'photo')} the field score of their plant and day.")
    if project.recall("regroup"):
        from workbench.features.grouping import regroup
        from workbench.models.warming import warm_cache

        regroup(project)
        warm_cache(project)
    if (pending or given) and Labels(project).of:
        from workbench.features.conditions import find_new_conditions

        notes += [condition.sentence for condition in find_new_conditions(project)]
    return notes
