"""The step of a pass that takes in new photos and changed tables."""

from collections.abc import Iterator

import workbench
from workbench.importers.metadata import remembered
from workbench.importers.scanning import scan
from workbench.store.photos import all_photos, out_of_reach
from workbench.store.project import Project
from workbench.support.errors import listed


def add_new_photos(project: Project) -> Iterator[str]:
    sources = {
        project.folder / path: flag for path, flag in project.db.execute("SELECT * FROM sources")
    }
    gone = {path for path in sources if not path.exists()}
    for from_folders in (False, True):
        paths = [
            path for path, flag in sources.items() if flag == from_folders and path not in gone
        ]
        pending = project.recall("regroup") or any(remembered(project).values())
        if paths and (pending or scan(project, paths, retry=False).changed):
            from workbench.features.novelty import unlike_the_labelled

            added = workbench.add(project, paths, labels_from_folders=from_folders)
            yield f"Added {added.added} photos; {len(added.unreadable)} files are unreadable."
            if strange := unlike_the_labelled(project, set(added.ids)):
                yield f"{len(strange)} new photos look unlike the labelled ones:{listed(strange)}"
    # A folder that was moved and added again is no loss.
    if gone and (
        away := [photo for photo in all_photos(project) if photo.paths and not photo.file(project)]
    ):
        raise out_of_reach(away)
