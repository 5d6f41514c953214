"""`remove`: takes photos out of picking, training and scoring. Nothing is deleted."""

import os
from collections.abc import Sequence
from pathlib import Path

from workbench.store.photos import all_photos
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError


def remove(project: Project, paths: Sequence[str | Path], undo: bool = False) -> int:
    """Returns how many photos changed. The files need not exist any longer."""
    photos, changed = all_photos(project, with_removed=True), set()
    for path in paths:
        prefix = os.path.join(os.path.abspath(path), "")
        named = [
            photo
            for photo in photos
            if any(
                os.path.join(project.folder, name, "").startswith(prefix) for name in photo.paths
            )
        ]
        if not named:
            raise WorkbenchError(f"{path} holds no photo of this project, so nothing was changed.")
        changed |= {(photo.id,) for photo in named if photo.removed == undo}
    with project.transaction():
        project.db.executemany(f"UPDATE photos SET removed = {not undo} WHERE id = ?", changed)
        for queue in ("picks", "reviews"):
            project.db.executemany(
                f"UPDATE {queue} SET dropped = {not undo} WHERE photo_id = ?", changed
            )
    return len(changed)
