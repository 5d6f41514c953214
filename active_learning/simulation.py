"""Replays the live loop on photos whose labels are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from active_learning import metrics
from active_learning.arrays import Bools, Floats, Ints
from active_learning.metrics import Estimate, Metric
from active_learning.strategies import Pool, Strategy, pick


def replay(
    pool: Pool, answers: Ints, strategy: Strategy, batch: int, budget: int, seed: int
) -> Iterator[Pool]:
    """The pool after each batch, with `answers` standing in for the expert."""
    while picks := pick(pool, min(batch, budget - len(pool.labelled)), strategy, seed):
        labelled = np.append(pool.labelled, [one.row for one in picks])
        pool = replace(pool, labelled=labelled, labels=answers[labelled])
        yield pool


def hold_out(labels: Ints, groups: Ints, share: float, seed: int) -> Bools:
    """Whole groups that make up about `share` of each class."""
    rng = np.random.default_rng(seed)
    names, first = np.unique(groups, return_index=True)
    held: list[int] = []
    for label in np.unique(labels[first]):
        members = rng.permutation(names[labels[first] == label])
        held.extend(members[: round(share * len(members))])
    return np.isin(groups, held)


@dataclass(frozen=True)
class Curve:
    """One strategy's predictions: `predicted` is seeds x budgets x photos, and -1 if not tested.

    Intervals resample both the seeds and the test groups. Curves on the same test photos and
    seeds share their resamples, so their differences are paired.
    """

    budgets: Sequence[int]
    predicted: Ints
    truth: Ints
    groups: Ints
    classes: int

    def mean(self, metric: Metric) -> Floats:
        matrices = [
            [metrics.confusion(self.truth, predicted, self.classes) for predicted in run]
            for run in self.predicted
        ]
        means: Floats = metric(np.array(matrices)).mean(axis=0)
        return means

    def scores(self, metric: Metric) -> list[Estimate]:
        return _estimates(self.mean(metric), self._draws(metric))

    def gains_over(self, other: Curve, metric: Metric) -> list[Estimate]:
        means = self.mean(metric) - other.mean(metric)
        return _estimates(means, self._draws(metric) - other._draws(metric))

    def mean_gain_over(self, other: Curve, metric: Metric) -> Estimate:
        """The paired difference, averaged over all budgets."""
        gain = (self.mean(metric) - other.mean(metric)).mean()
        return Estimate.around(gain, (self._draws(metric) - other._draws(metric)).mean(axis=0))

    def labels_to_reach(self, score: float, metric: Metric) -> int | None:
        """The first budget, interpolated, at which the mean curve reaches `score`."""
        means = self.mean(metric)
        reached = np.flatnonzero(means >= score)
        if not len(reached):
            return None
        span = slice(max(reached[0] - 1, 0), reached[0] + 1)
        return round(float(np.interp(score, means[span], self.budgets[span])))

    def _draws(self, metric: Metric) -> Floats:
        """Budgets x draws."""
        seeds = len(self.predicted)
        share = np.random.default_rng(1).dirichlet(np.ones(seeds), metrics.DRAWS).T
        draws = np.zeros((len(self.budgets), metrics.DRAWS))
        for seed, budget in np.ndindex(self.predicted.shape[:2]):
            predicted = self.predicted[seed, budget]
            matrices = metrics.resampled(self.truth, predicted, self.groups, self.classes)
            draws[budget] += share[seed] * metric(matrices)
        return draws


def _estimates(means: Floats, draws: Floats) -> list[Estimate]:
    return [Estimate.around(mean, row) for mean, row in zip(means, draws, strict=True)]
