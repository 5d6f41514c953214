"""Simulated seasons on the benchmark sets, kept on disk so that a long run can resume."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from active_learning import metrics
from active_learning.arrays import Floats
from active_learning.simulation import Curve, replay
from active_learning.strategies import STRATEGIES, Strategy
from active_learning.strategies.combined import Recipe, combined
from active_learning.strategies.disagreement import disagreement
from benchmarks import peers
from benchmarks.data import WORK, Task

BATCH = 20
KINDS = ("naive", "committee", "depths", "grades")


def _default(**changes: Any) -> Strategy:
    return partial(combined, recipe=Recipe(**changes))


VARIANTS: dict[str, Strategy] = {
    **STRATEGIES,
    **{f"{kind} maps alone": partial(disagreement, kind=kind) for kind in KINDS},  # type: ignore[arg-type]
    **{f"default with {kind} maps": _default(maps=1, maps_kind=kind) for kind in KINDS},
    "default without rarity": _default(rarity=0),
    "default without doubt": _default(doubt=0),
}


@dataclass(frozen=True)
class Runs:
    curve: Curve
    extras: dict[str, Floats]
    """Each is seeds x budgets."""


def runs(data: Task, variant: str, seeds: int, budget: int = 300) -> Runs:
    """`variant` is one of ours, `ours + PEER` or `theirs + PEER`."""
    budgets, found = list(range(BATCH, budget + 1, BATCH)), []
    for seed in range(seeds):
        part = "tuning" if data.tuning else "test"
        path = WORK / "runs" / part / data.name / f"{variant} {budget} {seed}.npz"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez_compressed(path, **_season(data, variant, seed, budgets))
        found.append(dict(np.load(path)))
    stacked = {key: np.stack([one[key] for one in found]) for key in found[0]}
    curve = Curve(budgets, stacked.pop("called"), data.truth, data.groups, len(data.classes))
    return Runs(curve, stacked)


def _season(data: Task, variant: str, seed: int, budgets: list[int]) -> dict[str, Any]:
    held = data.held(seed)
    called = np.full((len(budgets), len(held)), -1)
    side, _, peer = variant.partition(" + ")
    if side == "theirs":
        called[:, held] = peers.on_their_model(peer, data, seed, budgets)
        return {"called": called}
    start, answers, features = data.start(seed)
    strategy = peers.on_our_model(peer, start) if peer else VARIANTS[variant]
    rarest = np.bincount(data.truth).argmin()
    rounds = []
    for step, pool in enumerate(replay(start, answers, strategy, BATCH, budgets[-1], seed)):
        called[step, held] = pool.head.predict(features)
        shares = pool.head.probabilities(features)
        correct = shares.argmax(axis=1) == data.truth[held]
        ahead = pool.forecast
        rounds.append(
            {
                "calibration": metrics.calibration_error(shares.max(axis=1), correct),
                "overconfidence": shares.max(axis=1).mean() - correct.mean(),
                "accuracy": np.mean(called[step, held] == data.truth[held]),
                "rare_found": np.sum(pool.labels == rarest),
                "forecast": ahead.gain.value,
                "forecast_low": ahead.gain.low,
                "forecast_high": ahead.gain.high,
                "picked": pool.labelled[-BATCH:],
            }
        )
    return {"called": called} | {key: np.array([one[key] for one in rounds]) for key in rounds[0]}


def rescored(data: Task, seeds: int, budget: int, **head: str) -> Curve:
    """Another head on the labels that the default strategy picked, at 80 labels and the budget."""
    picked = runs(data, "default", seeds, budget).extras["picked"]
    steps = [80 // BATCH - 1, budget // BATCH - 1]
    called = np.full((seeds, len(steps), len(data.truth)), -1)
    argmax = head.pop("rule", None)
    for seed in range(seeds):
        start, answers, features = data.start(seed)
        options = replace(start.options, **head)  # type: ignore[arg-type]
        for at, step in enumerate(steps):
            rows = picked[seed, : step + 1].ravel().astype(int)
            fitted = replace(start, options=options, labelled=rows, labels=answers[rows]).head
            labels = fitted.logits(features).argmax(axis=1) if argmax else fitted.predict(features)
            called[seed, at, data.held(seed)] = labels
    return Curve([80, budget], called, data.truth, data.groups, len(data.classes))
