"""The step of a pass that takes in new photos and changed tables."""

from collections.abc import Iterator

import workbench
from workbench.importers.metadata import NO_PLANT_IDS, edited_tables
from workbench.importers.scanning import scan
from workbench.store.photo_files import sources
from workbench.store.photos import all_photos, out_of_reach
from workbench.store.project import Project
from workbench.support.errors import listed
from workbench.support.formatting import counted


def add_new_photos(project: Project) -> Iterator[str]:
    known = {project.folder / path: flag for path, flag in sources(project).items()}
    gone = {path for path in known if not path.exists()}
    for from_folders in (False, True):
        paths = [path for path, flag in known.items() if flag == from_folders and path not in gone]
        pending = project.recall("regroup") or edited_tables(project)
        if paths and (pending or scan(project, paths, retry=False).changed):
            from workbench.features.novelty import unlike_the_labelled

            added = workbench.add(project, paths, labels_from_folders=from_folders)
            unreadable = counted(len(added.unreadable), "file")
            yield f"Added {counted(added.added, 'photo')}; {unreadable} could not be read."
            yield from (note for note in added.notes if note != NO_PLANT_IDS)
            if strange := unlike_the_labelled(project, set(added.ids)):
                yield f"{len(strange)} new photos look unlike the labelled ones:{listed(strange)}"
    # A folder that was moved and added again is no loss.
    if gone and (
        away := [photo for photo in all_photos(project) if photo.paths and not photo.file(project)]
    ):
        raise out_of_reach(away)
