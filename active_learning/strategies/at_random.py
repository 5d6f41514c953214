"""Random picking: the baseline that every other strategy must beat."""

import numpy as np

from active_learning.strategies.pool import Pick, Pool


def at_random(pool: Pool, count: int, rng: np.random.Generator) -> list[Pick]:
    return [Pick(int(row), "drawn at random") for row in rng.permutation(pool.candidates)[:count]]
