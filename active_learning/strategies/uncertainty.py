"""Margin (Scheffer et al. 2001) and entropy (Shannon 1948) sampling."""

import numpy as np
from scipy.special import entr

from active_learning.strategies.coverage import coverage
from active_learning.strategies.pool import Pick, Pool, highest


def margin(pool: Pool, count: int, rng: np.random.Generator) -> list[Pick]:
    if not pool.informed:
        return coverage(pool, count, rng)
    rows = highest(pool.candidates, pool.doubt[pool.candidates], count, rng)
    return [Pick(row, pool.torn_between(row)) for row in rows]


def entropy(pool: Pool, count: int, rng: np.random.Generator) -> list[Pick]:
    if not pool.informed:
        return coverage(pool, count, rng)
    scores = entr(pool.probabilities[pool.candidates]).sum(axis=1)
    rows = highest(pool.candidates, scores, count, rng)
    return [Pick(row, "the model finds several classes likely") for row in rows]
