"""Each recipe beside the default on coffee, with the same random labels."""

import os
import shutil
import time
from functools import partial
from typing import Any

import numpy as np

import workbench
from active_learning.metrics import accuracy, macro_f1
from benchmarks.data import give_labels, pool_project, remembered, task
from benchmarks.finetuning import curve_of, test_predictions
from benchmarks.report import share, table
from workbench.store.versions import TRIAL
from workbench.support.formatting import points

SEEDS = int(os.environ.get("RECIPE_SEEDS", 3))
MINUTES = float(os.environ.get("RECIPE_MINUTES", 2))
LONGER = {"pseudo-ensemble": 2.5}
"""It trains up to ten networks."""
BUDGETS = (100, 380, 977)
DEFAULT, FINETUNED, WITHOUT = "`train`", "`train --finetune`", "the same without pseudo-labels"
METHODS = [DEFAULT, FINETUNED, "aim-net", "thrips", "pestdetnet", "pseudo-ensemble"]


def one_run(method: str, budget: int, seed: int) -> dict[str, Any]:
    data = task("coffee")
    project = pool_project(data, f"recipes-{os.getpid()}", seed)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(~data.test))[:budget]
    give_labels(project, data, [data.files[row] for row in rows])
    began = time.monotonic()
    if method == DEFAULT:
        workbench.train(project)
    elif method == FINETUNED:
        workbench.finetune(project, MINUTES)
    else:
        workbench.train_recipe(project, method, MINUTES * LONGER.get(method, 1), laptop=True)
    found = {"seconds": time.monotonic() - began, "called": test_predictions(project, data)}
    for one in workbench.versions(project):
        if one.kind == TRIAL:
            workbench.use_model(project, one.id)
            found["without"] = test_predictions(project, data)
    shutil.rmtree(project.folder)
    return found


def results(method: str, budget: int) -> list[dict[str, Any]]:
    name = f"recipe {method.strip('`')} {budget}"
    return [remembered(f"{name} {s}", partial(one_run, method, budget, s)) for s in range(SEEDS)]


def main() -> None:
    data, rows = task("coffee"), []
    for budget in BUDGETS:
        default = curve_of(data, results(DEFAULT, budget), "called")
        for method in METHODS:
            runs = results(method, budget)
            for title, key in ((method, "called"), (WITHOUT, "without")):
                if key in runs[0]:
                    curve = curve_of(data, runs, key)
                    rows.append(
                        [
                            budget,
                            title,
                            share(curve.scores(accuracy)[0]),
                            f"{100 * curve.mean(macro_f1)[0]:.1f}",
                            points(curve.mean_gain_over(default, macro_f1)) * (method != DEFAULT),
                            f"{np.mean([run['seconds'] for run in runs]):.0f}" * (key == "called"),
                        ]
                    )
    header = ["Labels", "Method", "Accuracy", "Macro-F1", "Macro-F1 against `train`", "Seconds"]
    table("Recipes on coffee", header, rows)
