"""`train --finetune` and `train --small`, scored on the frozen test photos, which no stage sees."""

from functools import partial
from typing import Any

import numpy as np

import workbench
from active_learning.simulation import Curve
from benchmarks.data import Task, remembered, task
from benchmarks.marks import labelled_project
from benchmarks.report import share, table
from workbench.models.storing import load_model
from workbench.support.formatting import points

SETS = {"small": ["aphids", "lesions", "coffee", "weeds"], "finetune": ["lesions", "coffee"]}
SEEDS, LABELS, MARKED, MINUTES = 1, 100, 20, 5


def test_predictions(project: workbench.Project, data: Task) -> list[int]:
    model, photos = load_model(project), [data.photos[row] for row in np.flatnonzero(data.test)]
    found = model.probabilities(project, photos)
    return [int(label) for label in model.decide([found[photo.id] for photo in photos])]


def one_run(name: str, kind: str, seed: int) -> dict[str, Any]:
    data = task(name)
    project = labelled_project(data, f"{kind}-{name}-{seed}", LABELS, MARKED, seed)
    workbench.train(project)
    quick = test_predictions(project, data)
    (workbench.distil if kind == "small" else workbench.finetune)(project, MINUTES)
    return {"quick": quick, "network": test_predictions(project, data)}


def run_of(name: str, kind: str, seed: int) -> Any:
    return remembered(f"{kind} {name} {seed}", partial(one_run, name, kind, seed))


def curve_of(data: Task, runs: list[dict[str, Any]], key: str) -> Curve:
    predicted = np.array([[run[key]] for run in runs])
    return Curve([0], predicted, data.truth[data.test], data.groups[data.test], len(data.classes))


def main() -> None:
    rows = []
    for kind, names in SETS.items():
        for data in map(task, names):
            runs = [run_of(data.name, kind, seed) for seed in range(SEEDS)]
            quick, network = curve_of(data, runs, "quick"), curve_of(data, runs, "network")
            change = points(network.mean_gain_over(quick, data.metric))
            rows.append([f"`--{kind}`", data.name, share(quick.scores(data.metric)[0]), change])
    table(f"After {MINUTES} minutes", ["Training", "Set", "Quick model", "Change"], rows)
