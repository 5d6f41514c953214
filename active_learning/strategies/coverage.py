"""Greedy coverage of the FAISS neighbour graph (facility location; Wei et al. 2015)."""

import numpy as np

from active_learning.arrays import Floats, at_most
from active_learning.strategies.pool import Pick, Pool, highest

CANDIDATES = 5000
NEIGHBOURS = 50
REASON = "stands for many similar photos that have no grade yet"


def coverage(pool: Pool, count: int, rng: np.random.Generator) -> list[Pick]:
    index = pool.space.index
    rows = at_most(pool.candidates, max(CANDIDATES, count), int(rng.integers(2**31)))
    distance, near = index.neighbours(rows, NEIGHBOURS)
    gap: Floats = np.ones(len(pool.space))
    if len(pool.chosen):
        gap = index.distance_to(np.arange(len(pool.space)), pool.chosen)
    free = np.ones(len(rows), bool)
    picks = []
    for _ in range(count):
        gain = np.maximum(gap[near] - distance, 0).sum(axis=1) + gap[rows]
        (best,) = highest(np.flatnonzero(free), gain[free], 1, rng)
        free[best] = False
        gap[near[best]] = np.minimum(gap[near[best]], distance[best])
        gap[rows[best]] = 0
        picks.append(Pick(int(rows[best]), REASON))
    return picks
