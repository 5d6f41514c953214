"""`train --finetune` on coffee, scored on the frozen test photos, which no stage sees."""

import os
import time
from functools import partial
from typing import Any

import numpy as np

import workbench
from active_learning.metrics import accuracy, macro_f1
from active_learning.simulation import Curve
from benchmarks.data import Task, give_labels, pool_project, remembered, task
from benchmarks.report import share, table
from workbench.models.storing import load_model
from workbench.support.formatting import points

SEEDS = 3
MINUTES = float(os.environ.get("FINETUNE_MINUTES", 7))
BUDGETS = {"all 977": None, "380 picked": 380}


def test_predictions(project: workbench.Project, data: Task) -> list[int]:
    model, photos = load_model(project), [data.photos[row] for row in np.flatnonzero(data.test)]
    shares = model.probabilities(project, photos)
    return model.decide([shares[photo.id] for photo in photos]).tolist()  # type: ignore[no-any-return]


def one_run(budget: int | None, seed: int) -> dict[str, Any]:
    data = task("coffee")
    project = pool_project(data, f"finetune-{budget}-{seed}", seed)
    if budget is None:
        give_labels(project, data, [data.files[row] for row in np.flatnonzero(~data.test)])
    for number in range((budget or 0) // 20):
        # The default strategy has no randomness on so small a pool, so seeds differ in their start.
        batch = workbench.pick(project, 20, "default" if number else "random")
        give_labels(project, data, [photo.path for photo in batch.photos])
    workbench.train(project)
    quick, began = test_predictions(project, data), time.monotonic()
    workbench.finetune(project, MINUTES)
    minutes = (time.monotonic() - began) / 60
    return {"quick": quick, "tuned": test_predictions(project, data), "minutes": minutes}


def curve_of(data: Task, runs: list[dict[str, Any]], key: str) -> Curve:
    called = np.array([[run[key]] for run in runs])
    return Curve([0], called, data.truth[data.test], data.groups[data.test], len(data.classes))


def main() -> None:
    data, rows = task("coffee"), []
    for title, budget in BUDGETS.items():
        runs = [
            remembered(f"finetune {budget} {s}", partial(one_run, budget, s)) for s in range(SEEDS)
        ]
        quick, tuned = curve_of(data, runs, "quick"), curve_of(data, runs, "tuned")
        rows.append(
            [
                title,
                share(quick.scores(accuracy)[0]),
                share(tuned.scores(accuracy)[0]),
                points(tuned.mean_gain_over(quick, accuracy)),
                share(tuned.scores(macro_f1)[0]),
                f"{max(run['minutes'] for run in runs):.1f}",
            ]
        )
    header = ["Labels", "Quick head", "Fine-tuned", "Gain", "Macro-F1", "Minutes"]
    table("Accuracy after fine-tuning", header, rows)
