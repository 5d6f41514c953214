"""Flags new photos that look unlike the labelled ones, where the model is least to be trusted."""

from collections.abc import Collection

import numpy as np

from active_learning.novelty import unfamiliar
from workbench.backbones.features import features_of
from workbench.backbones.spec import stock_encoder
from workbench.labels.answers import Labels
from workbench.photos.catalogue import all_photos
from workbench.project.folder import Project

MIN_LABELS = 20


def unlike_the_labelled(project: Project, new_ids: Collection[str]) -> list[str]:
    """The paths of those new photos."""
    labelled = Labels(project).of
    if len(labelled) < MIN_LABELS or not new_ids:
        return []
    embedded = features_of(project, stock_encoder(project), all_photos(project))
    new = np.array([photo.id in new_ids for photo in embedded.photos])
    known = np.array([photo.id in labelled for photo in embedded.photos])
    rows = unfamiliar(embedded.features, embedded.space.widths, new & ~known, known)
    return [embedded.photos[row].paths[0] for row in rows]
