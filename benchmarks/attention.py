"""`explain`: the background warning on each set, and the attention that lesions get."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

import workbench
from active_learning.metrics import Estimate
from benchmarks.data import Task, give_labels, pool_project, remembered, task
from benchmarks.detection import MASKS, files_of
from benchmarks.report import share, table
from workbench.support.formatting import decimal, points

SETS = ["tea", "coffee", "coffee-stress", "strawberry"]
BUDGETS = {"100": 100}


def trained(data: Task, labels: int | None) -> workbench.Project:
    project, files = pool_project(data, "attention", 0), files_of(data, test=False)
    rows = np.random.default_rng(0).permutation(len(files))[:labels]
    give_labels(project, data, [files[row] for row in rows])
    workbench.train(project)
    return project


def background(name: str, labels: int | None) -> dict[str, Any]:
    return asdict(workbench.explain(trained(task(name), labels), photos=16))


def lesions(labels: int | None) -> dict[str, Any]:
    """A model of the cropped coffee photos, on the test leaves that have masks."""
    files = files_of(task("coffee-regions"), test=True)
    return asdict(workbench.explain(trained(task("coffee"), labels), files, masks=MASKS))


def main() -> None:
    rows = []
    for name in SETS:
        for title, labels in BUDGETS.items():
            found = remembered(f"background {name} {title}", partial(background, name, labels))
            tells, pull = (Estimate(**found["background"][key]) for key in ("tells_grade", "pull"))
            rows.append(
                [name, title, decimal(tells), points(pull), "yes" if found["warnings"] else "no"]
            )
    table("The background", ["Set", "Labels", "Kappa from it alone", "Pull", "Warns"], rows)
    rows = []
    for title, labels in BUDGETS.items():
        found = remembered(f"lesions {title}", partial(lesions, labels))["on_lesions"]
        rows.append(
            [title, found.pop("photos"), *(share(Estimate(**one)) for one in found.values())]
        )
    table(
        "Hot pixels on lesions", ["Labels", "Leaves", "Share", "Chance", "Chance on the leaf"], rows
    )
