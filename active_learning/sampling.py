"""What each graded photo stands for, after any number of random draws.

A draw takes n of the F photos that were open to it, so by itself it estimates a total without bias:

    Σ_closed y + Σ_open guess + (F / n) Σ_drawn (y - guess)

The closed photos were graded earlier, however they were chosen (Des Raj 1956). A photo's draws are
averaged in proportion to their odds n / (F - n), which is their precision. So a photo that was
picked on purpose counts as known in the draws after it, and as ungraded in those before it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from active_learning.arrays import Bools, Floats, Ints

CENSUS_ODDS = 1e9


@dataclass(frozen=True)
class Draw:
    members: Ints
    """The rows that it speaks for. The other arrays have an entry for each."""
    open: Bools
    """Those that it could have taken, each with the same chance."""
    drawn: Bools
    """Those that it took, and that a rater has answered."""
    beliefs: Floats | None = None
    """Class probabilities from before the draw, which its grades cannot have influenced."""


@dataclass(frozen=True)
class Sample:
    """Each array has a row for every photo."""

    chance: Floats
    """Of having been drawn."""
    known: Floats
    """From 0 to 1: how far its own grade counts for itself, in draws that it was closed to."""
    weight: Floats
    """For a graded photo that was drawn, how many photos its error stands for."""
    beliefs: Floats
    """Class probabilities, averaged over the draws that it was open to."""
    beliefs_when_drawn: Floats

    def rows(self, kept: Bools | Ints) -> Sample:
        return Sample(**{name: values[kept] for name, values in vars(self).items()})


def combine(draws: Sequence[Draw], graded: Bools, beliefs: Floats) -> Sample:
    """`beliefs` serve where a draw has none of its own. They must not have seen the row's grade."""
    all_odds, known, weight = np.zeros((3, len(graded)))
    overall, when_drawn = np.zeros((2, *beliefs.shape))
    for draw in draws:
        taken, size = draw.drawn.sum(), draw.open.sum()
        if not taken:
            continue
        odds = taken / (size - taken) if taken < size else CENSUS_ODDS
        rows, own = draw.members, beliefs[draw.members] if draw.beliefs is None else draw.beliefs
        closed, checks = graded[rows] & ~draw.open, graded[rows] & draw.drawn
        all_odds[rows] += odds
        known[rows[closed]] += odds
        overall[rows[~closed]] += odds * own[~closed]
        weight[rows[checks]] += odds * size / taken
        when_drawn[rows[checks]] += odds * size / taken * own[checks]
    total = np.where(all_odds > 0, all_odds, 1)
    return Sample(
        chance=all_odds / (1 + all_odds),
        known=known / total,
        weight=weight / total,
        beliefs=_normalised(overall, beliefs),
        beliefs_when_drawn=_normalised(when_drawn, beliefs),
    )


def _normalised(sums: Floats, otherwise: Floats) -> Floats:
    totals = sums.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(sums, totals, out=otherwise.astype(float), where=totals > 0))


def spread_sample(order: Ints, count: int, rng: np.random.Generator) -> Ints:
    """`count` of the rows at even steps from a random start, so that all have the same chance."""
    start = rng.integers(len(order))
    return order[(start + np.arange(count) * len(order)) // count]


def chance_levels(chance: Floats) -> Ints:
    """Numbers photos by their chance so far, to within a factor of 4; 0 for none at all."""
    levels = 1 + np.floor(-np.log2(np.maximum(chance, 1e-9)) / 2).astype(int)
    return np.where(chance > 0, levels, 0)


@dataclass(frozen=True)
class Stratum:
    """Photos of one cell that are open to a draw, and have had about the same chance."""

    cell: int
    size: int
    chance: float


def allocate(
    strata: Sequence[Stratum], photos: Ints, variances: Floats, needed: Ints, count: int
) -> list[int]:
    """How many of `count` checks each stratum gets. The arrays have an entry for each cell.

    The `needed` ones come first, a cell at a time. Each of the others goes where it lowers the sum
    of the cells' variances most, which tends to Neyman's (1934) allocation. F photos with chance π
    add variance * F * (1 / π - 1) / photos² to their cell's.
    """
    cells = np.array([one.cell for one in strata], int)
    sizes = np.array([one.size for one in strata], int)
    # A tenth of a check for every cell keeps the gain finite where there has been no draw.
    start = np.array([one.chance for one in strata]) + 0.1 / photos[cells]
    given, short = np.zeros(len(strata), int), needed.copy()
    for _ in range(min(count, sizes.sum())):
        chance = start + given / sizes
        gain = (
            variances[cells] * sizes * (1 / chance - 1 / (chance + 1 / sizes)) / photos[cells] ** 2
        )
        free = given < sizes
        if (urgent := free & (short[cells] > 0)).any():
            free = urgent & (short[cells] == short[cells][urgent].min())
        best = np.flatnonzero(free)[gain[free].argmax()]
        given[best] += 1
        short[cells[best]] -= 1
    return [int(number) for number in given]
