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


def shares_beyond(
    labelled: Floats, groups: Ints, widths: Sequence[int], samples: Sequence[Floats]
) -> list[float]:
    """For each sample of features, the share that lies beyond 95% of the labelled.

    The measure is the distance to the labelled photos of other groups. Where a sample is like the
    labelled photos, the share is about 0.05.
    """
    space = Space(labelled, widths)
    reference = space.scaled(np.arange(len(labelled)))
    apart = faiss.pairwise_distances(reference, reference)
    apart[groups[:, None] == groups] = np.inf
    limit = np.quantile(np.sort(apart)[:, NEIGHBOUR - 1], 0.95, method="higher")
    shares = []
    for features in samples:
        scaled = ((features - space.centre) * space.scale).astype(np.float32)
        distance = faiss.knn(scaled, reference, NEIGHBOUR)[0][:, -1]
        shares.append(float(np.mean(distance > limit)))
    return shares
