"""What each part of the default adds. Choices rest on these, so no test photo is used."""

from dataclasses import replace
from itertools import product

import numpy as np

from active_learning.heads.interface import PoolUse
from active_learning.simulation import Curve
from benchmarks.data import task
from benchmarks.marks import WITH_MARKS
from benchmarks.report import table
from benchmarks.runs import VARIANTS, runs
from workbench.support.formatting import points

SEEDS, BUDGET, RANDOM_LABELS = 6, 80, [40, 100]
USES: list[PoolUse] = ["none", "pseudo-labels"]
PSEUDO_SETS = ["weeds", "coffee-stress", "coffee"]


def pseudo_label_gain(name: str) -> str:
    data = task(name, tuning=True)
    predicted = np.full((2, SEEDS, len(RANDOM_LABELS), len(data.truth)), -1)
    for seed in range(SEEDS):
        start = data.start(seed)
        order = np.random.default_rng(seed).permutation(len(start.answers))
        for (side, use), (at, count) in product(enumerate(USES), enumerate(RANDOM_LABELS)):
            pool = start.labelled(order[:count])
            pool = replace(pool, options=replace(pool.options, pool_use=use))
            predicted[side, seed, at, data.held(seed)] = start.predicted(pool)
    without, with_them = (
        Curve(RANDOM_LABELS, one, data.truth, data.groups, len(data.classes)) for one in predicted
    )
    return points(with_them.mean_gain_over(without, data.metric))


def main() -> None:
    def change(name: str, variant: str) -> str:
        data = task(name, tuning=True)
        other, default = (runs(data, one, SEEDS, BUDGET).curve for one in (variant, "default"))
        return points(other.mean_gain_over(default, data.metric))

    rows = [[v, *(change(name, v) for name in WITH_MARKS)] for v in VARIANTS if v != "default"]
    table(f"Against the default, over 20 to {BUDGET} grades", ["Variant", *WITH_MARKS], rows)
    table("Pseudo-labels add", PSEUDO_SETS, [list(map(pseudo_label_gain, PSEUDO_SETS))])
