"""Scores from confusion matrices (true class by row), with intervals that respect groups."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from active_learning.arrays import Bools, Floats, Ints

Metric = Callable[[Floats], Floats]
DRAWS = 2000


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, draws: Floats) -> "Estimate":
        low, high = np.quantile(draws, [0.025, 0.975])
        return cls(float(value), float(low), float(high))


def confusion(truth: Ints, called: Ints, classes: int) -> Floats:
    """Photos that are called -1 are left out."""
    cells = np.bincount(truth * classes + called.clip(0), called >= 0, classes**2)
    return cells.reshape(classes, classes).astype(float)


def accuracy(matrix: Floats) -> Floats:
    return _ratio(np.trace(matrix, axis1=-2, axis2=-1), matrix.sum(axis=(-2, -1)))


def macro_f1(matrix: Floats) -> Floats:
    """Averaged over the classes that truly occur."""
    true, called = matrix.sum(axis=-1), matrix.sum(axis=-2)
    scores = _ratio(2 * np.diagonal(matrix, axis1=-2, axis2=-1), true + called)
    return _ratio(scores.sum(axis=-1), (true > 0).sum(axis=-1))


def share_of(cells: Bools, among: Bools) -> Metric:
    """The metric: photos in `cells` of the confusion matrix, out of those in `among`."""
    return lambda matrix: _ratio(matrix[..., cells & among].sum(-1), matrix[..., among].sum(-1))


def rate_of(errors: Bools) -> Metric:
    """The metric: such errors, out of the photos whose true class can suffer one."""
    return share_of(errors, np.broadcast_to(errors.any(axis=1, keepdims=True), errors.shape))


def miss_cells(classes: int, healthy: int | None) -> Bools:
    """Infested plants called healthy or, without a healthy class, plants graded too low."""
    truth, called = np.indices((classes, classes))
    cells: Bools = called < truth if healthy is None else (called == healthy) & (truth != healthy)
    return cells


def missed(classes: int, healthy: int | None) -> Metric:
    return rate_of(miss_cells(classes, healthy))


def macro_recall(matrix: Floats) -> Floats:
    true = matrix.sum(axis=-1)
    recalls = _ratio(np.diagonal(matrix, axis1=-2, axis2=-1), true)
    return _ratio(recalls.sum(axis=-1), (true > 0).sum(axis=-1))


def kappa(classes: int, ordered: bool) -> Metric:
    """Cohen's kappa, with quadratic weights on an ordered scale."""
    truth, called = np.indices((classes, classes))
    penalty = (truth - called) ** 2 if ordered else truth != called

    def metric(matrix: Floats) -> Floats:
        by_chance = matrix.sum(axis=-1, keepdims=True) * matrix.sum(axis=-2, keepdims=True)
        observed = (matrix * penalty).sum(axis=(-2, -1)) * matrix.sum(axis=(-2, -1))
        return np.clip(1 - _ratio(observed, (by_chance * penalty).sum(axis=(-2, -1))), -1, 1)

    return metric


def resampled(truth: Ints, called: Ints, groups: Ints, classes: int) -> Floats:
    """Confusion matrices under a Bayesian bootstrap of groups; calls share their draws."""
    numbers = np.unique(groups, return_inverse=True)[1]
    per_group = np.zeros((numbers.max() + 1, classes**2))
    np.add.at(per_group, (numbers, truth * classes + called.clip(0)), called >= 0)
    return (_group_weights(len(per_group)) @ per_group).reshape(DRAWS, classes, classes)


@lru_cache(maxsize=1)
def _group_weights(groups: int) -> Floats:
    return np.random.default_rng(0).exponential(size=(DRAWS, groups))


def estimate(metric: Metric, truth: Ints, called: Ints, groups: Ints, classes: int) -> Estimate:
    """A metric with an interval that stays honest when there are few photos or no errors.

    Each end allows for one more group that lowers, or raises, the metric as the others tend to.
    For accuracy on single photos that is the Clopper-Pearson interval.
    """
    observed = confusion(truth, called, classes)
    draws, value = resampled(truth, called, groups, classes), float(metric(observed))
    cells = np.flatnonzero(np.repeat(observed.sum(axis=1) > 0, classes))
    effect = (
        np.array(
            [
                metric(observed + np.bincount([c], None, classes**2).reshape(classes, -1))
                for c in cells
            ]
        )
        - value
    )
    size = len(truth) / len(np.unique(groups))
    extra = size * np.random.default_rng(1).exponential(size=(DRAWS, 1, 1))

    def end(chosen: Ints, quantile: float) -> float:
        weights = observed.ravel()[chosen] + 1 / max(len(chosen), 1)
        group = np.bincount(chosen, weights / weights.sum(), classes**2).reshape(classes, -1)
        return float(np.quantile(metric(draws + extra * group), quantile))

    low, high = end(cells[effect < -1e-12], 0.025), end(cells[effect > 1e-12], 0.975)
    return Estimate(value, min(value, low), max(value, high))


def difference(
    metric: Metric, truth: Ints, new: Ints, old: Ints, groups: Ints, classes: int
) -> Estimate:
    """The paired change in a metric from the `old` predictions to the `new`."""
    value = metric(confusion(truth, new, classes)) - metric(confusion(truth, old, classes))
    draws = [metric(resampled(truth, called, groups, classes)) for called in (new, old)]
    return Estimate.around(float(value), draws[0] - draws[1])


def paired_mean(changes: Floats, groups: Ints) -> Estimate:
    """The mean of a change per photo, under the same bootstrap of groups."""
    numbers = np.unique(groups, return_inverse=True)[1]
    weights = _group_weights(numbers.max() + 1)
    draws = weights @ np.bincount(numbers, changes) / (weights @ np.bincount(numbers))
    return Estimate.around(float(changes.mean()), draws)


def calibration_error(confidence: Floats, correct: Bools, bins: int = 10) -> float:
    """Debiased root-mean-square calibration error over equal-mass bins (Kumar et al. 2019)."""
    total = 0.0
    for rows in np.array_split(np.argsort(confidence), bins):
        if len(rows) > 1:
            rate = correct[rows].mean()
            noise = rate * (1 - rate) / (len(rows) - 1)
            total += len(rows) * ((confidence[rows].mean() - rate) ** 2 - noise)
    return float(np.sqrt(max(total / len(confidence), 0)))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(top / np.maximum(bottom, 1e-12))
