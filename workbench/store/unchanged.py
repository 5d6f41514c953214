"""Which files are photos that the project has added, and have not changed since."""

import os
from collections.abc import Sequence

from workbench.store.photos import Photo, photos_by_id
from workbench.store.project import Project


def added_photos(project: Project, files: Sequence[str]) -> dict[str, Photo]:
    """By file. Copies may be turned differently, so only a photo with one file counts."""
    rows = project.db.execute(
        "SELECT path, size, modified, photo_id FROM files WHERE photo_id IN"
        " (SELECT photo_id FROM files GROUP BY 1 HAVING count(*) = 1)"
    )
    known, ids = {(path, size, modified): key for path, size, modified, key in rows}, {}
    for file in files:
        try:
            status = os.stat(file)
        except OSError:
            continue
        if key := known.get((project.stored_path(file), status.st_size, status.st_mtime_ns)):
            ids[file] = key
    photos = {photo.id: photo for photo in photos_by_id(project, set(ids.values()))}
    return {file: photos[key] for file, key in ids.items() if key in photos}
