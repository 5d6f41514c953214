"""Picking strategies, behind one call."""

from collections.abc import Callable
from functools import partial

import numpy as np

from active_learning.strategies import at_random, combined, coverage, disagreement, uncertainty
from active_learning.strategies.pool import Pick, Pool
from active_learning.threads import threads_for

__all__ = ["STRATEGIES", "Pick", "Pool", "Strategy", "pick"]

Strategy = Callable[[Pool, int, np.random.Generator], list[Pick]]

STRATEGIES: dict[str, Strategy] = {
    "default": combined.combined,
    "default+maps": partial(combined.combined, recipe=combined.Recipe(maps=1)),
    "random": at_random.at_random,
    "margin": uncertainty.margin,
    "entropy": uncertainty.entropy,
    "disagreement": disagreement.disagreement,
    "coverage": coverage.coverage,
}


def pick(pool: Pool, count: int, strategy: Strategy, seed: int) -> list[Pick]:
    """Up to `count` distinct photos that are not labelled, waiting or excluded."""
    count = min(count, len(pool.candidates))
    if count <= 0:
        return []
    with threads_for(len(pool.labelled)):
        return strategy(pool, count, np.random.default_rng([seed, len(pool.chosen)]))
