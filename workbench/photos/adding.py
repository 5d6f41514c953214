"""`add`: registers photos, embeds them and groups them."""

import math
import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from exporters.runtime.preprocess import UNREADABLE, open_photo
from exporters.runtime.view import View
from workbench.backbones.spec import stock_encoder
from workbench.errors import WorkbenchError
from workbench.labels.importing import import_folder_labels
from workbench.photos import metadata
from workbench.photos.catalogue import all_photos, flaws
from workbench.photos.scanning import File, scan
from workbench.project.folder import Project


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
    """Adds the photos below `paths`. Files that were read before are not opened again."""
    for path in paths:
        if not Path(path).exists():
            raise WorkbenchError(
                f"{path} does not exist. Check the name, and that its drive is on."
            )
    details = metadata.read(Path(table)) if table else None
    with project.lock("add"):
        before = {photo.id for photo in all_photos(project)}
        found = scan(project, paths)
        if not found.paths and not before:
            raise WorkbenchError(f"There are no photos in {', '.join(map(str, paths))}.")
        with project.transaction():
            sources = [(project.stored_path(path), labels_from_folders) for path in paths]
            project.db.executemany("REPLACE INTO sources VALUES (?, ?)", sources)
        if found.changed:
            _register(project, found.changed)
        # Earlier tables also name the plants of photos that arrive later.
        earlier = metadata.remembered(project)
        if found.changed or any(earlier.values()):
            for known in earlier:
                if not (details and known.samefile(details.path)):
                    metadata.apply(project, metadata.read(known))
        notes = metadata.apply(project, details) if details else []
        if project.recall("regroup"):
            from workbench.photos.grouping import regroup

            regroup(project)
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
    from workbench.backbones.decoding import in_batches
    from workbench.backbones.features import Embedder
    from workbench.photos.inspection import Inspected, inspect

    if not project.db.execute("SELECT 1 FROM photos").fetchone():
        project.remember("aspect", _usual_aspect(project, files))
    embedder = Embedder(project, stock_encoder(project))
    view = View(embedder.encoder.size)

    def read(file: File) -> Inspected | str:
        try:
            return inspect(project.folder / file.path, view)
        except UNREADABLE as error:
            return str(error)

    for batch in in_batches(read, files, "Adding"):
        good = [photo for _, photo in batch if isinstance(photo, Inspected)]
        embedder.store({f"{photo.id}:{photo.orientation}": photo.pixels for photo in good})
        with project.transaction():
            for photo in good:
                project.db.execute(
                    "INSERT INTO photos (id, orientation, taken, sharpness, brightness)"
                    " VALUES (:id, :orientation, :taken, :sharpness, :brightness)"
                    " ON CONFLICT (id) DO UPDATE SET orientation = :orientation",
                    vars(photo),
                )
                project.remember("regroup", True)
            for file, result in batch:
                outcome = (result.id, None) if isinstance(result, Inspected) else (None, result)
                # A failure may be passing, such as a dropped network drive, so keep the photo.
                project.db.execute(
                    "INSERT INTO files VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (path) DO UPDATE"
                    " SET size = ?2, modified = ?3, problem = ?5,"
                    " photo_id = coalesce(?4, photo_id)",
                    [file.path, file.size, file.modified, *outcome],
                )


def _usual_aspect(project: Project, files: Sequence[File]) -> float:
    aspects = []
    for file in files[:: math.ceil(len(files) / 50)]:
        with suppress(*UNREADABLE), open_photo(project.folder / file.path) as image:
            aspects.append(max(image.size) / min(image.size))
    return min(statistics.median(aspects or [1]), 3)
