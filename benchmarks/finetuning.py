"""`train --finetune` and `train --small`, scored on the frozen test photos, which no stage sees."""

from functools import partial
from typing import Any

import numpy as np

import workbench
from active_learning.metrics import accuracy
from active_learning.simulation import Curve
from benchmarks.data import BY_KAPPA, Task, remembered, task
from benchmarks.marks import labelled_project
from benchmarks.report import share, table
from workbench.models.storing import load_model
from workbench.support.formatting import points

SETS = ["aphids", "coffee"]
LABELS, MARKED, MINUTES = 100, 20, 4


def test_predictions(project: workbench.Project, data: Task) -> list[int]:
    model, photos = load_model(project), [data.photos[row] for row in np.flatnonzero(data.test)]
    found = model.probabilities(project, photos)
    return [int(label) for label in model.decide([found[photo.id] for photo in photos])]


def one_run(name: str, kind: str) -> dict[str, Any]:
    data = task(name)
    project = labelled_project(data, f"{kind}-{name}", LABELS, MARKED)
    workbench.train(project)
    quick = test_predictions(project, data)
    (workbench.distil if kind == "small" else workbench.finetune)(project, MINUTES)
    return {"quick": quick, "network": test_predictions(project, data)}


def curve_of(data: Task, runs: list[dict[str, Any]], key: str) -> Curve:
    predicted = np.array([[run[key]] for run in runs])
    return Curve([0], predicted, data.truth[data.test], data.groups[data.test], len(data.classes))


def main() -> None:
    rows = []
    for name in SETS:
        data = task(name)
        metric = data.metric if name in BY_KAPPA else accuracy
        for kind in ("small", "finetune"):
            runs = [remembered(f"{kind} {name}", partial(one_run, name, kind))]
            quick, network = curve_of(data, runs, "quick"), curve_of(data, runs, "network")
            change = points(network.mean_gain_over(quick, metric))
            rows.append([name, f"`--{kind}`", share(quick.scores(metric)[0]), change])
    table(f"After {MINUTES} minutes", ["Set", "Training", "Quick model", "Change"], rows)
