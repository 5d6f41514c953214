"""Simulated seasons on the benchmark sets, kept on disk so that a long run can resume."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from active_learning import marking
from active_learning.arrays import Floats
from active_learning.simulation import Curve
from active_learning.strategies import STRATEGIES, Pool, Strategy, pick
from benchmarks import marks, peers
from benchmarks.data import WORK, Start, Task
from workbench.features.spec import detailed, stock_encoder
from workbench.training.detail import ENOUGH_MARKED, SMALL_PATCHES

BUDGETS = [20, 40, 60, 80, 100, 150, 200, 300]
"""In grades. A mark costs a third of one."""
HAVE_THE_PIXELS = ("aphids",)
"""The sets with marks whose photos are twice the usual size."""


@dataclass(frozen=True)
class Variant:
    strategy: Strategy = STRATEGIES["default"]
    marks: bool = True
    choose_marks: bool = True
    """Whether map disagreement chooses the photos to mark, or chance."""


VARIANTS = {
    "default": Variant(),
    "random picks": Variant(STRATEGIES["random"]),
    "no marks": Variant(marks=False),
    "marks on random photos": Variant(choose_marks=False),
    "maps also pick": Variant(STRATEGIES["default+maps"]),
}


@dataclass(frozen=True)
class Runs:
    curve: Curve
    extras: dict[str, Floats]
    """Each is seeds x budgets."""


def budgets_of(data: Task, most: int) -> list[int]:
    """Up to what the smallest pool can give."""
    pool = 0.8 * np.sum(~data.held(0))
    return [budget for budget in BUDGETS if budget <= min(most, pool)]


def runs(data: Task, variant: str, seeds: int, most: int = 300) -> Runs:
    """`variant` is one of ours, or `peer: STRATEGY`."""
    budgets, found = budgets_of(data, most), []
    for seed in range(seeds):
        part = "tuning" if data.tuning else "test"
        path = (
            WORK
            / "runs"
            / part
            / data.name
            / f"{variant} {budgets[-1]} {seed}.npz".replace(":", "")
        )
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez_compressed(path, **_recorded(data, variant, seed, budgets))
        found.append(dict(np.load(path)))
    stacked = {key: np.stack([one[key] for one in found]) for key in found[0]}
    predicted = stacked.pop("predicted")
    return Runs(Curve(budgets, predicted, data.truth, data.groups, len(data.classes)), stacked)


def season(
    data: Task, variant: Variant, seed: int, budgets: list[int]
) -> Iterator[tuple[Start, Pool]]:
    """The live loop after each batch: it picks, asks for marks, and doubles the size as it does."""
    start, rng, doubled = data.start(seed), np.random.default_rng(seed), False
    pool, spent = start.pool, 0.0
    for budget in budgets:
        rows = [one.row for one in pick(pool, int(budget - spent + 1e-6), variant.strategy, seed)]
        asked = []
        if variant.marks and data.name in marks.WITH_MARKS:
            asked = marking.photos_to_mark(pool, rows, 0, rng)
        if pool.informed and not variant.choose_marks:
            asked = rng.permutation(rows)[: len(asked)].tolist()
        labelled, given = list(pool.labelled), dict(pool.marks)
        for row in rows:
            file = data.files[start.members[row]]
            spots = marks.tapped(data.name, file, rng) if row in asked else np.zeros((0, 2))
            if spent + 1 + marks.COST * len(spots) > budget + 1e-6:
                break
            spent += 1 + marks.COST * len(spots)
            labelled.append(row)
            if len(spots):
                given[row] = spots
        pool = replace(start.labelled(np.array(labelled)), marks=given)
        may_double = data.name in HAVE_THE_PIXELS and not doubled and len(given) >= ENOUGH_MARKED
        if may_double and marking.damaged_patches(pool.examples) < SMALL_PATCHES:
            encoder = detailed(stock_encoder(data.project), 2)
            start, doubled = data.start(seed, data.embedded_by(encoder)), True
            pool = replace(start.labelled(pool.labelled), marks=given)
        yield start, pool


def _recorded(data: Task, variant: str, seed: int, budgets: list[int]) -> dict[str, Any]:
    held = data.held(seed)
    predicted = np.full((len(budgets), len(held)), -1)
    if variant.startswith("peer: "):
        predicted[:, held] = peers.on_their_model(
            variant.removeprefix("peer: "), data, seed, budgets
        )
        return {"predicted": predicted}
    rounds = []
    for step, (start, pool) in enumerate(season(data, VARIANTS[variant], seed, budgets)):
        probabilities, ahead = start.probabilities(pool), pool.forecast.gain
        predicted[step, held] = pool.head.decide(probabilities)
        right = probabilities.argmax(axis=1) == data.truth[held]
        rounds.append(
            {
                "overconfidence": probabilities.max(axis=1).mean() - right.mean(),
                "accuracy": np.mean(predicted[step, held] == data.truth[held]),
                "marks": sum(map(len, pool.marks.values())),
                "patches": np.prod(pool.patches.grid) if pool.patches else 0,
                "forecast_low": ahead.low,
                "forecast_high": ahead.high,
            }
        )
    extras = {key: np.array([one[key] for one in rounds]) for key in rounds[0]}
    return {"predicted": predicted} | extras
