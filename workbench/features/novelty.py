"""Flags new photos that look unlike the labelled ones, where the model is least to be trusted."""

from collections.abc import Collection

import numpy as np

from active_learning.novelty import unfamiliar
from workbench.features.embedding import features_of
from workbench.features.spec import stock_encoder
from workbench.store.answers import Labels
from workbench.store.photos import photo_sample, photos_by_id
from workbench.store.project import Project

MIN_LABELS = 20
MOST_NEW, USUAL = 10_000, 5000


def unlike_the_labelled(project: Project, new_ids: Collection[str]) -> list[str]:
    """The paths of those new photos."""
    labelled = Labels(project).of
    if len(labelled) < MIN_LABELS or not new_ids:
        return []
    ids = {*sorted(new_ids)[:MOST_NEW], *labelled, *(p.id for p in photo_sample(project, USUAL))}
    embedded = features_of(project, stock_encoder(project), photos_by_id(project, ids))
    new = np.array([photo.id in new_ids for photo in embedded.photos])
    known = np.array([photo.id in labelled for photo in embedded.photos])
    rows = unfamiliar(embedded.features, embedded.widths, new & ~known, known)
    return [embedded.photos[row].paths[0] for row in rows]
