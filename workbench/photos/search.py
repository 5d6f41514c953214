"""Finds the photos that look like a given one."""

import numpy as np

from workbench.backbones.features import features_of
from workbench.backbones.spec import stock_encoder
from workbench.errors import WorkbenchError
from workbench.photos.catalogue import Photo, all_photos
from workbench.project.folder import Project


def similar(project: Project, photo_id: str, count: int = 10) -> list[Photo]:
    """Nearest first."""
    embedded = features_of(project, stock_encoder(project), all_photos(project))
    rows = np.flatnonzero([photo.id == photo_id for photo in embedded.photos])
    if not len(rows):
        raise WorkbenchError(f"This project has no photo with the id {photo_id!r}.")
    _, found = embedded.space.index.neighbours(rows, count)
    return [embedded.photos[row] for row in found[0] if row >= 0]
