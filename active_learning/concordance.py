"""Agreement between predicted and true numbers, with intervals that respect groups."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from active_learning.arrays import Floats, Ints
from active_learning.metrics import Estimate


@dataclass(frozen=True)
class Concordance:
    concordance: Estimate
    bias_factor: Estimate
    """1 where the predictions have the mean and the spread of the truth."""
    mean_error: Estimate
    """The prediction less the truth."""


def concordance(truth: Floats, predicted: Floats, groups: Ints, weights: Floats) -> Concordance:
    """Lin's (1989) concordance correlation and its bias factor.

        rho_c = 2 cov(x, y) / D        C_b = 2 sd(x) sd(y) / D
        D = var(x) + var(y) + (mean(x) - mean(y))^2

    Intervals come from leaving out each group in turn (the jackknife).
    """
    x, y = truth, predicted
    terms = weights[:, None] * np.stack([np.ones(len(x)), x, y, x * x, y * y, x * y], axis=1)
    numbers = np.unique(groups, return_inverse=True)[1]
    by_group = np.zeros((numbers.max() + 1, terms.shape[1]))
    np.add.at(by_group, numbers, terms)
    # The first row is of all photos, and each other row lacks one group.
    sums = terms.sum(axis=0) - np.vstack([0 * terms[0], by_group])
    mean_x, mean_y, xx, yy, xy = (sums[:, 1:] / sums[:, :1]).T
    var_x, var_y = np.maximum(xx - mean_x**2, 0), np.maximum(yy - mean_y**2, 0)
    spread = var_x + var_y + (mean_x - mean_y) ** 2 + 1e-12
    # Near 1 these are skewed, so their intervals are made on scales where they are not: Fisher's
    # z, and the distance u from perfect calibration in C_b = 1 / (1 + u^2).
    z = np.arctanh(np.clip(2 * (xy - mean_x * mean_y) / spread, -0.9999, 0.9999))
    u = np.sqrt(np.maximum(spread / (2 * np.sqrt(var_x * var_y) + 1e-12) - 1, 0))
    return Concordance(
        _jackknife(z, np.tanh),
        _jackknife(u, lambda far: 1 / (1 + np.maximum(far, 0) ** 2)),
        _jackknife(mean_y - mean_x, np.asarray),
    )


def _jackknife(values: Floats, back: Callable[[Floats], Floats]) -> Estimate:
    groups, offsets = len(values) - 1, values[1:] - values[1:].mean()
    # Where a few groups carry the variance, it is less well known: df = 2 n / (kurtosis - 1)
    # (Satterthwaite 1946), which is n for normal values.
    kurtosis = (np.mean(offsets**4) + 1e-60) / (np.mean(offsets**2) ** 2 + 1e-60)
    freedom = 2 * (groups - 1) / max(kurtosis - 1, 2)
    half = stats.t.ppf(0.975, freedom) * np.sqrt((groups - 1) * values[1:].var())
    value, *ends = back(values[0] + np.array([0, -half, half])).tolist()
    return Estimate(value, min(ends), max(ends))
