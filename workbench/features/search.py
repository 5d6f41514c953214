"""Finds the photos that look like a given one."""

import numpy as np

from workbench.features.lookup import searchable
from workbench.store.photos import Photo, count_photos, out_of_reach, photos_by_id
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

MOST_SIMILAR = 2000


def similar(project: Project, photo_id: str, count: int = 10) -> list[Photo]:
    """Nearest first."""
    if not 1 <= count <= MOST_SIMILAR:
        raise WorkbenchError(f"The count must be 1 to {MOST_SIMILAR}; got {count}.")
    if not photos_by_id(project, [photo_id]):
        raise WorkbenchError(f"This project has no photo with the id {photo_id!r}.")
    lookup = searchable(project)
    rows = np.flatnonzero(np.strings.startswith(lookup.keys, photo_id.encode()))
    if not len(rows):
        raise out_of_reach(photos_by_id(project, [photo_id]))
    removed = count_photos(project, with_removed=True) - count_photos(project)
    (near,) = lookup.index.neighbours(rows, count + removed, thorough=True).near
    ids = lookup.ids(near[near >= 0])
    found = {photo.id: photo for photo in photos_by_id(project, ids)}
    return [found[key] for key in ids if key in found][:count]
