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
    def around(cls, value: float, draws: Floats) -> Estimate:
        low, high = np.quantile(draws, [0.025, 0.975])
        return cls(float(value), float(low), float(high))


def confusion(truth: Ints, predicted: Ints, classes: int, weights: Floats | float = 1.0) -> Floats:
    """Photos that are predicted as -1 are left out."""
    cells = np.bincount(truth * classes + predicted.clip(0), (predicted >= 0) * weights, classes**2)
    return cells.reshape(classes, classes).astype(float)


def accuracy(matrix: Floats) -> Floats:
    return _ratio(np.trace(matrix, axis1=-2, axis2=-1), matrix.sum(axis=(-2, -1)))


def macro_f1(matrix: Floats) -> Floats:
    """Averaged over the classes that truly occur."""
    true, predicted = matrix.sum(axis=-1), matrix.sum(axis=-2)
    scores = _ratio(2 * np.diagonal(matrix, axis1=-2, axis2=-1), true + predicted)
    return _ratio(scores.sum(axis=-1), (true > 0).sum(axis=-1))


def share_of(cells: Bools, among: Bools) -> Metric:
    """The metric: photos in `cells` of the confusion matrix, out of those in `among`."""
    return lambda matrix: _ratio(matrix[..., cells & among].sum(-1), matrix[..., among].sum(-1))


def rate_of(errors: Bools) -> Metric:
    """The metric: such errors, out of the photos whose true class can suffer one."""
    return share_of(errors, np.broadcast_to(errors.any(axis=1, keepdims=True), errors.shape))


def miss_cells(classes: int, healthy: int | None) -> Bools:
    """Infested plants called healthy or, without a healthy class, plants graded too low."""
    truth, predicted = np.indices((classes, classes))
    cells: Bools = (
        predicted < truth if healthy is None else (predicted == healthy) & (truth != healthy)
    )
    return cells


def missed(classes: int, healthy: int | None) -> Metric:
    return rate_of(miss_cells(classes, healthy))


def macro_recall(matrix: Floats) -> Floats:
    true = matrix.sum(axis=-1)
    recalls = _ratio(np.diagonal(matrix, axis1=-2, axis2=-1), true)
    return _ratio(recalls.sum(axis=-1), (true > 0).sum(axis=-1))


def within_one(matrix: Floats) -> Floats:
    """The share of photos that are at most one grade off."""
    truth, predicted = np.indices(matrix.shape[-2:])
    return _ratio(matrix[..., abs(truth - predicted) <= 1].sum(-1), matrix.sum(axis=(-2, -1)))


def kappa(classes: int, ordered: bool) -> Metric:
    """Cohen's kappa, with quadratic weights on an ordered scale."""
    truth, predicted = np.indices((classes, classes))
    penalty = (truth - predicted) ** 2 if ordered else truth != predicted

    def metric(matrix: Floats) -> Floats:
        by_chance = matrix.sum(axis=-1, keepdims=True) * matrix.sum(axis=-2, keepdims=True)
        observed = (matrix * penalty).sum(axis=(-2, -1)) * matrix.sum(axis=(-2, -1))
        return np.clip(1 - _ratio(observed, (by_chance * penalty).sum(axis=(-2, -1))), -1, 1)

    return metric


def resampled(
    truth: Ints, predicted: Ints, groups: Ints, classes: int, weights: Floats | float = 1.0
) -> Floats:
    """Confusion matrices under a Bayesian bootstrap of groups (Rubin 1981); calls share draws."""
    numbers = np.unique(groups, return_inverse=True)[1]
    per_group = np.zeros((numbers.max() + 1, classes**2))
    np.add.at(per_group, (numbers, truth * classes + predicted.clip(0)), (predicted >= 0) * weights)
    return (_group_weights(len(per_group)) @ per_group).reshape(DRAWS, classes, classes)


@lru_cache(maxsize=1)
def _group_weights(groups: int) -> Floats:
    return np.random.default_rng(0).exponential(size=(DRAWS, groups))


def estimate(
    metric: Metric,
    truth: Ints,
    predicted: Ints,
    groups: Ints,
    classes: int,
    weights: Floats | float = 1.0,
    uncovered: float = 0.0,
) -> Estimate:
    """A metric with an interval that stays honest when there are few photos or no errors.

    Each end allows for one more group that lowers, or raises, the metric as the others tend to.
    For accuracy on single photos that is the Clopper-Pearson interval. `weights` says how many
    photos each stands for. Of `uncovered` further photos nothing is known, so they count wholly
    against the metric at one end and wholly for it at the other (Manski 1989).
    """
    observed = confusion(truth, predicted, classes, weights)
    draws, value = resampled(truth, predicted, groups, classes, weights), float(metric(observed))
    # What one more photo in each cell would do, in the rows of classes that occur.
    cells = np.flatnonzero(np.repeat(observed.sum(axis=1) > 0, classes))
    one_more = (np.bincount([cell], None, classes**2).reshape(classes, -1) for cell in cells)
    effect = np.array([metric(observed + photo) for photo in one_more]) - value
    # The weight of the group that a photo taken at random belongs to.
    sizes = np.bincount(np.unique(groups, return_inverse=True)[1], weights * np.ones(len(groups)))
    size = sizes @ sizes / sizes.sum()
    extra = uncovered + size * np.random.default_rng(1).exponential(size=(DRAWS, 1, 1))

    def end(chosen: Ints, quantile: float) -> float:
        spread = observed.ravel()[chosen] + size / max(len(chosen), 1)
        group = np.bincount(chosen, spread / spread.sum(), classes**2).reshape(classes, -1)
        return float(np.quantile(metric(draws + extra * group), quantile))

    low, high = end(cells[effect < -1e-12], 0.025), end(cells[effect > 1e-12], 0.975)
    return Estimate(value, min(value, low), max(value, high))


def difference(
    metric: Metric, truth: Ints, new: Ints, old: Ints, groups: Ints, classes: int
) -> Estimate:
    """The paired change in a metric from the `old` predictions to the `new`."""
    value = metric(confusion(truth, new, classes)) - metric(confusion(truth, old, classes))
    draws = [metric(resampled(truth, predicted, groups, classes)) for predicted in (new, old)]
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


def _ratio(top: Floats, bottom: Floats | Ints) -> Floats:
    return np.asarray(top / np.maximum(bottom, 1e-12))
