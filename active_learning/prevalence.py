"""The share of each class among photos whose classes are only believed."""

import numpy as np

from active_learning.arrays import Floats, Ints
from active_learning.metrics import DRAWS, Estimate


def class_shares(beliefs: Floats, groups: Ints) -> list[Estimate]:
    """Intervals treat each group as one draw from the classes, which is the cautious reading."""
    sizes = np.unique(groups, return_counts=True)[1]
    effective = sizes.sum() ** 2 / (sizes**2).sum()
    shares = beliefs.mean(axis=0)
    draws = np.random.default_rng(0).beta(
        effective * shares + 0.5, effective * (1 - shares) + 0.5, (DRAWS, len(shares))
    )
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    return [
        Estimate(*map(float, ends))
        for ends in zip(shares, np.minimum(low, shares), np.maximum(high, shares), strict=True)
    ]
