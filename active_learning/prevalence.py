"""The mean grade of each cell of photos, from a model's guesses and a few random checks.

The estimate is prediction-powered (Angelopoulos et al. 2023): the mean guess, plus the mean error
of the checks. Guesses are multiplied by a slope that the grades decide, so that a weak model
counts for little (PPI++; Angelopoulos, Duchi and Zrnic 2023). With e = grade - slope * guess, and
ē its weighted mean over the cell's checks, each photo gets the pseudo-value

    z = slope * guess + ē + (known + weight) * (e - ē)

The mean of z is the estimate. Its variance between plots or plants holds both the sampling of those
and the sampling of checks. The interval is for the field that the photos were taken from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from active_learning.arrays import Bools, Floats, Ints
from active_learning.sampling import Sample

MIN_CHECKS = 5
NEARLY_ALL = 0.95
"""A cell is fully graded, or fully reached by draws, from this share of its photos."""
SLOPE_PRIOR = 15
"""The slope of all cells counts as this many checks in each cell's own."""
VARIANCE_PRIOR = 4
"""And the errors of all cells count as this many in a cell whose own errors look smaller."""
STEEPEST = 1.5
TINY = 1e-12


@dataclass(frozen=True)
class Measure:
    """A number for each photo, such as its grade, or whether it is infested."""

    by_class: Floats
    top: float
    """The highest possible value; infinite for counts. The lowest is 0."""
    step: float
    """The size of an ordinary error. Intervals allow for one that the checks happened to miss."""
    skewed: bool = False
    """Whether a few photos may hold most of the total, as with counts and percentages."""


@dataclass(frozen=True)
class Means:
    """An entry for each cell. The ends are NaN where it has too few checks."""

    value: Floats
    low: Floats
    high: Floats
    variance: Floats
    check_variance: Floats
    """The part of the variance that grading every photo would remove."""
    slope: Floats
    pseudo_values: Floats
    """For each photo. The means of plots can go into an analysis of variance."""


class Partition:
    """Rows in numbered parts."""

    def __init__(self, of: Ints, count: int | None = None) -> None:
        self.of, self.count = of, int(of.max()) + 1 if count is None else count

    def sum(self, values: Floats | Bools) -> Floats:
        return np.asarray(np.bincount(self.of, values, self.count), float)

    def mean(self, values: Floats, weights: Floats | Bools) -> Floats:
        """0 for a part with no weight."""
        return self.sum(values * weights) / np.maximum(self.sum(weights), TINY)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of, minlength=self.count)


class Clusters:
    """The plants or plots within each cell."""

    def __init__(self, cells: Partition, names: Ints) -> None:
        span = int(names.max()) + 1
        pairs, numbers = np.unique(cells.of * span + names, return_inverse=True)
        self.rows = Partition(numbers, len(pairs))
        self.cells = Partition(pairs // span, cells.count)

    def shares(self, weights: Floats) -> Floats:
        own = self.rows.sum(weights)
        return own / np.maximum(self.cells.sum(own), TINY)[self.cells.of]

    def effective(self, weights: Floats) -> Floats:
        """How many equal clusters each cell's are worth: 1 / Σ share² (Kish 1965), or 0."""
        squares = self.cells.sum(self.shares(weights) ** 2)
        return np.divide(1, squares, out=np.zeros(len(squares)), where=squares > 0)

    def variance(self, deviations: Floats, weights: Floats) -> Floats:
        """Of each cell's total: Σ (cluster's sum)² / (1 - its share) (Bell and McCaffrey 2002)."""
        rest = np.maximum(1 - self.shares(weights), 1e-6)
        return self.cells.sum(self.rows.sum(deviations) ** 2 / rest)


class Survey:
    """Photos in cells, and how far each cell has been checked.

    `groups` are plants. The unit of a cell is the plot if it has several, and otherwise the plant.
    """

    def __init__(
        self, cells: Ints, groups: Ints, plots: Ints | None, graded: Bools, sample: Sample
    ) -> None:
        self.cells, self.graded, self.sample = Partition(cells), graded, sample
        self.photos = self.cells.sizes
        self.complete = self.cells.sum(graded) >= NEARLY_ALL * self.photos
        self.known = np.where(self.complete[cells], 0, sample.known)
        weight = np.where(self.complete[cells], graded, sample.weight)
        # Together the checks stand for exactly the photos that are not known (Hájek 1971).
        self.unknown = self.photos - self.cells.sum(self.known)
        self.weight = weight * (self.unknown / np.maximum(self.cells.sum(weight), TINY))[cells]
        self.checks = self.cells.sum(self.weight > 0).astype(int)

        self.groups = self.units = Clusters(self.cells, groups)
        self.by_plot = np.zeros(self.cells.count, bool)
        if plots is not None:
            self.by_plot = Clusters(self.cells, plots).cells.sizes > 1
            self.units = Clusters(self.cells, np.where(self.by_plot[cells], plots, groups))
        self.needed = self._needed()

    def _needed(self) -> Ints:
        """The further checks without which a cell gets no interval."""
        cells, chance = self.cells, self.sample.chance
        unreached = (chance == 0) & ~self.graded
        missed = cells.sum(unreached) / self.photos
        # Uneven chances waste checks: N photos have had the worth of N² / Σ (1 / chance).
        reached = chance > 0
        worth = cells.sum(reached) ** 2 / np.maximum(
            cells.sum(reached / np.maximum(chance, TINY)), TINY
        )
        needed = np.maximum(MIN_CHECKS - self.checks, np.ceil(MIN_CHECKS / 2 - worth))
        needed = np.maximum(needed, np.where(missed > 1 - NEARLY_ALL, MIN_CHECKS * missed, 0))
        checked_units = self.units.cells.sum(self.units.rows.sum(self.weight) > 0)
        needed = np.maximum(needed, np.minimum(self.units.cells.sizes, 2) - checked_units)
        needed = np.minimum(np.ceil(needed), cells.sum(~self.graded))
        return np.where(self.complete, 0, needed).astype(int)

    def means(self, measure: Measure, values: Floats, with_model: bool = True) -> Means:
        """`values` are read only where a photo is graded."""
        cells, of, weight, known = self.cells, self.cells.of, self.weight, self.known
        values = np.where(self.graded, values, 0)
        guess = self.sample.beliefs @ measure.by_class
        tested = self.sample.beliefs_when_drawn @ measure.by_class
        tested = np.where(self.complete[of], guess, tested)
        slope, fitted = self._slopes(values, tested)
        # Without a check, the model's own word is all that there is.
        slope = np.where(self.checks > 0, slope, 1) if with_model else np.zeros(cells.count)

        errors = values - slope[of] * tested
        bias = cells.mean(errors, weight)
        errors -= bias[of]
        trusted = np.where(self.checks[of] > 0, known, self.graded)
        pseudo = trusted * values + (1 - trusted) * (slope[of] * guess + bias[of])
        # The weighted errors sum to 0, so stretching them changes the variance and not the mean.
        stretch = self._stretch(fitted if with_model else np.zeros(cells.count))
        pseudo += weight * errors * stretch[of]
        value = cells.sum(pseudo) / self.photos

        deviations = pseudo - value[of]
        seen, allowed = self._check_variance(errors, measure.step)
        variance, t = self._between_plants(deviations, seen, allowed, measure.step)
        if self.by_plot.any():
            # A few plots may agree by chance, so they can only widen what the plants give.
            by_plots, freedom = self._between(self.units, deviations)
            t_plots = stdtrit(freedom, 0.975)
            wider = self.by_plot & (t_plots**2 * by_plots > t**2 * variance)
            variance, t = np.where(wider, by_plots, variance), np.where(wider, t_plots, t)

        value = np.clip(value, *self._possible(values, measure.top))
        low, high = interval(value, np.sqrt(variance), t, measure)
        low[self.needed > 0] = high[self.needed > 0] = np.nan
        if not with_model:
            value[self.checks == 0] = np.nan
        return Means(value, low, high, variance, np.minimum(allowed, variance), slope, pseudo)

    def _between(self, clusters: Clusters, deviations: Floats) -> tuple[Floats, Floats]:
        """The variance of each cell's mean, and its degrees of freedom."""
        ones = np.ones(len(deviations))
        variance = clusters.variance(deviations, ones) / self.photos**2
        return variance, np.maximum(clusters.effective(ones) - 1, 1)

    def _between_plants(
        self, deviations: Floats, seen: Floats, allowed: Floats, step: float
    ) -> tuple[Floats, Floats]:
        """The variance, with the checks' part raised from `seen` to `allowed`, and Student's t."""
        variance, freedom = self._between(self.groups, deviations)
        variance = np.maximum(variance + allowed - seen, (step / (freedom + 1)) ** 2)
        # A cell of one plant has only the variance of its checks.
        several = self.groups.cells.sizes > 1
        variance = np.maximum(np.where(several, variance, 0), allowed)
        freedom = np.where(several, freedom, np.inf)
        # Satterthwaite 1946, and never more than the plants have.
        spread = allowed**2 / np.maximum(self._effective_checks - 1, 1)
        spread += (variance - allowed) ** 2 / freedom
        return variance, stdtrit(np.clip((variance**2 + TINY) / (spread + TINY), 1, freedom), 0.975)

    def _slopes(self, values: Floats, guess: Floats) -> tuple[Floats, Floats]:
        """Of grade on guess within each cell, and the degrees of freedom that fitting took."""
        cells, checked = self.cells, self.weight > 0
        across = checked * (guess - cells.mean(guess, checked)[cells.of])
        squares, products = cells.sum(across**2), cells.sum(across * values)
        freedom = max(np.maximum(self.checks - 1, 0).sum(), 1)
        # Guesses that hardly vary among the checks say little about the slope.
        usual = float(np.mean((guess - cells.mean(guess, np.ones(len(guess)))[cells.of]) ** 2))
        usual = max(usual, float(squares.sum() / freedom), TINY)
        overall = squares.sum() + usual
        prior = SLOPE_PRIOR * usual
        shared = np.clip(products.sum() / overall, 0, STEEPEST)
        slope = np.clip((products + prior * shared) / (squares + prior), 0, STEEPEST)
        own = squares / (squares + prior)
        return slope, own + (1 - own) * squares / overall

    @cached_property
    def _effective_checks(self) -> Floats:
        """Two checks of one plant may be worth only one."""
        return np.where(
            self.groups.cells.sizes > 1, self.groups.effective(self.weight), self.checks
        )

    def _stretch(self, fitted: Floats) -> Floats:
        """Errors look too small about their own mean and slope, the more so if checks bunch."""
        all_photos = 1 - 1 / self.units.effective(np.ones(len(self.weight)))
        checked = 1 - 1 / np.maximum(self.units.effective(self.weight), 1)
        bunching = np.divide(all_photos, checked, out=np.ones(len(checked)), where=checked > 1e-6)
        fitting = 1 + 2 * fitted / np.maximum(self.checks - 1, 1)
        return np.where(self.complete, 1, np.sqrt(np.maximum(bunching, 1) * fitting))

    def _check_variance(self, errors: Floats, step: float) -> tuple[Floats, Floats]:
        """From the sampling of checks: as they show it, and as far as it must be allowed for.

        A few checks often hold no error at all, although the model makes some.
        """
        cells, weight = self.cells, self.weight
        # A check that stands for w photos adds w (w - 1) e² (Horvitz and Thompson 1952).
        leverage = weight * np.maximum(weight + self.known - 1, 0)
        per_error = cells.sum(leverage) / self.photos**2
        freedom = np.maximum(self.checks - 1, 0)
        squares = cells.sum((weight > 0) * errors**2)
        alone = cells.sum(leverage * errors**2) * self.checks / np.maximum(freedom, 1)
        together = self.groups.variance(np.sqrt(leverage) * errors, weight)
        seen = np.where(self.groups.effective(weight) > 1.01, together, alone) / self.photos**2
        usual = squares.sum() / max(freedom.sum(), 1)
        moderated = (squares + VARIANCE_PRIOR * usual) / (freedom + VARIANCE_PRIOR)
        one_missed = step**2 / np.maximum(self.checks, 1)
        return seen, np.maximum(seen, per_error * np.maximum(moderated, one_missed))

    def _possible(self, values: Floats, top: float) -> tuple[Floats, Floats]:
        """The means if every ungraded photo had the lowest value, and the highest."""
        least = self.cells.sum(values) / self.photos
        return least, least + self.cells.sum(np.where(self.graded, 0, top)) / self.photos


def adding_up(parts: Sequence[Means], total: Floats | float) -> list[Means]:
    """Shares that were estimated one by one, scaled to the total that they must have."""
    sums = sum(part.value for part in parts)
    scaled = []
    for part in parts:
        value = part.value * total / np.maximum(sums, TINY)
        low, high = np.minimum(part.low, value), np.maximum(part.high, value)
        scaled.append(replace(part, value=value, low=low, high=high))
    return scaled


def interval(value: Floats, error: Floats, t: Floats, measure: Measure) -> tuple[Floats, Floats]:
    """value ± t * error, reaching further on the side where the variance would be larger.

    That side ends as Wilson's interval does at the effective sample size (Korn and Graubard 1998),
    or for skewed values as an interval on the logarithm does.
    """
    low, high = value - t * error, value + t * error
    if measure.skewed:
        level = np.maximum(value, error) + TINY
        high = value + level * np.expm1(np.minimum(t * error / level, 2))
        high = np.maximum(high, value + t * error)
    if np.isfinite(measure.top):
        share, spread = value / measure.top, error / measure.top
        inner = np.clip(share, np.minimum(spread, 0.5), np.maximum(1 - spread, 0.5))
        pull = (t * spread) ** 2 / np.maximum(inner * (1 - inner), TINY)
        middle = (share + pull / 2) / (1 + pull)
        half = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
        ends = measure.top * (middle - half), measure.top * (middle + half)
        if measure.step < measure.top:
            low, high = np.minimum(low, ends[0]), np.maximum(high, ends[1])
        else:  # Yes-or-no values need only Wilson's ends, except beside a bound.
            low = np.where((share < 0.5) & (low < 0), low, ends[0])
            high = np.where((share > 0.5) & (high > measure.top), high, ends[1])
    return np.clip(low, 0, value), np.clip(high, value, measure.top)
