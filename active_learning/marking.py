"""Which photos a rater should point at, and for how long that pays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from active_learning.arrays import Floats, Ints
from active_learning.crossfit import CrossFit, grouped_folds
from active_learning.heads import patch
from active_learning.heads.interface import Examples, Scorer
from active_learning.strategies.disagreement import map_disagreement
from active_learning.strategies.pool import Pool, highest

FIRST_MARKED, MOST_MARKED = 15, 45
"""Photos. The first are asked for outright, and the others only while marks pay."""
LATER_SHARE = 0.5
"""Of a batch."""
FOLDS = 4


def photos_to_mark(
    pool: Pool, rows: Sequence[int], awaited: int, rng: np.random.Generator
) -> list[int]:
    """Some of the rows that were just picked. `awaited` photos have been asked for already."""
    if not patch.applies(pool.examples) or not rows:
        return []
    coming = len(pool.marks) + awaited
    count = FIRST_MARKED - coming
    if len(pool.marks) >= FIRST_MARKED and coming < MOST_MARKED and marks_pay(pool.examples):
        count = min(round(LATER_SHARE * len(rows)), MOST_MARKED - coming)
    if count <= 0:
        return []
    if not pool.informed:
        return list(rows[:count])
    # A mark teaches most where the maps disagree, and there is none to give on a sound plant.
    candidates = np.array(rows)
    damaged = 1 - pool.probabilities[candidates, 0]
    return highest(candidates, map_disagreement(pool, candidates, rng) * damaged, count, rng)


def marks_pay(examples: Examples) -> bool:
    """Whether the patch head follows held-out grades better with the marks than without."""
    folds = grouped_folds(examples.labels, examples.groups[examples.rows], FOLDS)

    def error(given: Examples) -> float:
        def score(scorer: Scorer, places: Ints) -> Floats:
            return scorer.scores(given.space, given.patches, given.rows[places])

        crossfit = CrossFit(lambda kept: patch.fit(given.only(kept)), score, folds, len(given.rows))
        return float(np.square(crossfit.out_of_fold()[:, 0] - given.centred_grades).mean())

    return bool(folds) and error(examples) < error(replace(examples, marks={}))


def damaged_patches(examples: Examples) -> float:
    """How many patches the patch head finds damaged on the usual marked photo."""
    if not examples.patches or not (meter := patch.fit(examples).meter):
        return np.inf
    photos = examples.patches.of(np.array(list(examples.marks)))
    return float(np.median([np.sum(meter.logits(layers) > 0) for layers in photos]))
