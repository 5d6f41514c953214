"""`remove`: takes photos out of picking, training and scoring. Nothing is deleted."""

from collections.abc import Sequence
from pathlib import Path

from workbench.store import photo_files
from workbench.store.conditions import new_conditions
from workbench.store.photo_files import Folders
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError, listed
from workbench.support.progress import say


def remove(project: Project, paths: Sequence[str | Path], undo: bool = False) -> int:
    """Returns how many photos changed. The files need not exist any longer.

    A photo stays for as long as one of its copies does.
    """
    with project.transaction():
        photo_of, named = photo_files.photo_of_file(project), set()
        for path in paths:
            top = Folders(project, [project.stored_path(path)])
            if not (files := {file for file in photo_of if file in top}):
                raise WorkbenchError(
                    f"{path} holds no photo of this project, so nothing was changed."
                )
            named |= files
        photo_files.set_files_removed(project, named, not undo)
        ids = {photo_of[file] for file in named}
        present = photo_files.photo_ids(project, with_removed=False)
        kept = {} if undo else _other_copies(project, photo_of, ids & present)
        changed = ids - present if undo else (ids & present) - kept.keys()
        photo_files.set_removed(project, changed, not undo)
    if kept:
        say(f"These copies keep their photos in the project:{listed(sorted(kept.values()))}")
    if changed and (undo or new_conditions(project)):
        from workbench.features.conditions import find_new_conditions

        find_new_conditions(project)
    return len(changed)


def _other_copies(project: Project, photo_of: dict[str, str], ids: set[str]) -> dict[str, str]:
    """A file that is missing was moved or deleted, unless its whole drive is unplugged."""
    removed = photo_files.removed_files(project)
    tops = photo_files.sources(project)
    unplugged = Folders(project, [t for t in tops if not (project.folder / t).parent.exists()])
    return {
        key: file
        for file, key in photo_of.items()
        if key in ids and file not in removed
        if (project.folder / file).exists() or file in unplugged
    }
