"""Gives the model more pixels where the marks show that the symptoms are small."""

import numpy as np

from active_learning.marking import damaged_patches
from workbench.features.marks import shapes_of, takes_marks
from workbench.features.spec import detail, working_encoder
from workbench.store.answers import Labels
from workbench.store.photos import count_photos, photos_by_id
from workbench.store.project import Project
from workbench.store.splits import trainable, training_set
from workbench.training.quick import fit_quick

ENOUGH_MARKED = 8
SMALL_PATCHES = 16
"""Damage that fills fewer patches of the usual marked photo is small. Chosen on aphids."""
LARGEST_SIZE = 1280
MOST_CACHE_BYTES, CACHE_BYTES_A_PIXEL = 30 * 2**30, 1.2
LEAST_NEW_PIXELS = 0.8
"""The photos must be at least this share of the new size, or doubling only interpolates."""


def raise_detail(project: Project, labels: Labels) -> list[str]:
    """Doubles the working size if it should be, and says so. It never halves."""
    encoder, size = working_encoder(project), 2 * detail(project) * project.scale.size
    marked = trainable(photos_by_id(project, labels.marks.keys() & labels.of.keys()))
    if len(marked) < ENOUGH_MARKED or size > LARGEST_SIZE or not takes_marks(project, encoder):
        return []
    if count_photos(project) * size**2 * CACHE_BYTES_A_PIXEL > MOST_CACHE_BYTES:
        return []
    if not all(photo.paths for photo in photos_by_id(project, labels.of)):
        return []  # Inherited labels have features at today's size alone.
    long_side = np.median([max(shape) for shape in shapes_of(project, marked).values()])
    if long_side < LEAST_NEW_PIXELS * 2 * encoder.width:
        return []
    pool = fit_quick(project, encoder, training_set(project, labels)).pool
    if damaged_patches(pool.examples) >= SMALL_PATCHES:
        return []
    project.remember("detail", 2 * detail(project))
    return [f"The marked symptoms are small, so photos are now seen at size {size}."]
