"""Finds photos that lie far from every labelled one."""

from collections.abc import Sequence

import faiss
import numpy as np

from active_learning.arrays import Bools, Floats, Ints, at_most
from active_learning.space import Space

REFERENCE_ROWS = 2000
NEIGHBOUR = 3
BEYOND_USUAL = 1.25


def unfamiliar(features: Floats, widths: Sequence[int], new: Bools, labelled: Bools) -> Ints:
    """The `new` rows that are clearly farther from the labelled than those are from each other."""
    # Scaled without the new photos, which would otherwise stretch the space to fit themselves.
    space, rows = Space(features[~new], widths), np.flatnonzero(new)
    reference = space.scaled(at_most(np.flatnonzero(labelled[~new]), REFERENCE_ROWS))
    scaled = ((features[rows] - space.centre) * space.scale).astype(np.float32)
    usual = faiss.knn(reference, reference, NEIGHBOUR + 1)[0][:, -1]
    distance = faiss.knn(scaled, reference, NEIGHBOUR)[0][:, -1]
    far: Ints = rows[distance > BEYOND_USUAL * np.quantile(usual, 0.95)]
    return far
