"""Tests that suit few folds and grouped photos."""

import numpy as np
from scipy import stats

from active_learning.arrays import Floats, Ints
from active_learning.metrics import Estimate

SHUFFLES = 999


def corrected_t(differences: Floats) -> tuple[Estimate, float]:
    """The mean difference over the folds of a cross-validation, and its two-sided p-value.

    Folds share most of their training photos, so the variance is widened (Nadeau and Bengio
    2003). A rank test would not do: with five pairs its p cannot go below 0.06.
    """
    folds, mean = len(differences), float(differences.mean())
    error = float(np.sqrt((1 / folds + 1 / (folds - 1)) * differences.var(ddof=1))) + 1e-12
    half = stats.t.ppf(0.975, folds - 1) * error
    return Estimate(mean, mean - half, mean + half), float(
        2 * stats.t.sf(abs(mean) / error, folds - 1)
    )


def association(one: Ints, other: Ints) -> tuple[float, float]:
    """Cramér's V of two labellings, less what chance gives, and a p-value from shuffling."""
    one, other = (np.unique(labels, return_inverse=True)[1] for labels in (one, other))
    rows, columns = one.max() + 1, other.max() + 1
    if min(rows, columns) < 2:
        return 0.0, 1.0
    margins = np.outer(np.bincount(one), np.bincount(other)).ravel()

    def squared_v(shuffled: Ints) -> float:
        counts = np.bincount(shuffled * columns + other, minlength=len(margins))
        return float((counts**2 / margins).sum() - 1) / int(min(rows, columns) - 1)

    rng, found = np.random.default_rng(0), squared_v(one)
    chance = np.array([squared_v(rng.permutation(one)) for _ in range(SHUFFLES)])
    beyond = max(found - chance.mean(), 0) / max(1 - chance.mean(), 1e-9)
    return float(np.sqrt(beyond)), float((1 + np.sum(chance >= found - 1e-12)) / (SHUFFLES + 1))
