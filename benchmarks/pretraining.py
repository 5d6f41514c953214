"""What `pretrain` adds at 100 random labels, on the frozen test photos, which SwAV never sees."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import workbench
from active_learning.metrics import macro_f1
from benchmarks.data import Task, give_labels, pool_project, remembered, task
from benchmarks.finetuning import curve_of, test_predictions
from benchmarks.report import table
from swav import Recipe
from workbench.features.embedding import features_of
from workbench.features.spec import Branch, stock_encoder
from workbench.store.versions import NETWORK
from workbench.support.formatting import points

SEEDS, DRAWS, LABELS = 3, 10, 100
EPOCHS = 8
MINUTES = 30
RUNS = [("coffee", EPOCHS), ("coffee", 20), ("tea", EPOCHS), ("strawberry", EPOCHS)]


def newest_branch(project: workbench.Project) -> Branch:
    (text,) = project.db.execute("SELECT branch FROM backbones ORDER BY id DESC").fetchone()
    return Branch(**json.loads(text))


def head_on(project: workbench.Project, data: Task, branch: Branch, seed: int) -> list[list[int]]:
    """Test predictions from one backbone's features alone, for several draws of labels."""
    encoder = replace(stock_encoder(project), branches=(branch,))
    start, answers, test = data.start(seed, features_of(project, encoder, data.photos))
    draws = [
        np.random.default_rng([seed, n]).permutation(len(answers))[:LABELS] for n in range(DRAWS)
    ]
    return [
        replace(start, labelled=d, labels=answers[d]).head.predict(test).tolist() for d in draws
    ]


def labelled_project(data: Task, name: str, seed: int) -> workbench.Project:
    project = pool_project(data, name, seed)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(~data.test))[:LABELS]
    give_labels(project, data, [data.files[row] for row in rows])
    return project


def from_published(name: str, epochs: int, seed: int) -> dict[str, Any]:
    data = task(name)
    project = labelled_project(data, "pretrain", seed)
    workbench.train(project)
    before = test_predictions(project, data)
    workbench.pretrain(project, MINUTES, recipe=Recipe(epochs=epochs))
    workbench.train(project)
    branch = newest_branch(project)
    return {
        "before": [before],
        "after": [test_predictions(project, data)],
        "adopted": workbench.list_backbones(project)[-1].use != "off",
        "without": head_on(project, data, replace(branch, weights=None), seed),
        "with": head_on(project, data, branch, seed),
    }


def from_scratch(seed: int) -> dict[str, Any]:
    data = task("coffee")
    project = labelled_project(data, "scratch", seed)
    workbench.pretrain(project, MINUTES, from_scratch=True, recipe=Recipe(epochs=EPOCHS))
    swav = head_on(project, data, newest_branch(project), seed)
    workbench.finetune(project, MINUTES, size=160, from_scratch=True, teach=False)
    (network,) = (one.id for one in workbench.versions(project) if one.kind == NETWORK)
    workbench.use_model(project, network)
    return {"swav": swav, "supervised": [test_predictions(project, data)] * DRAWS}


def compared(data: Task, runs: list[dict[str, Any]], old: str, new: str) -> list[str]:
    """Draws of labels are pooled within a seed, so that intervals count seeds and not draws."""
    draws = len(runs[0][old])
    before, after = (
        replace(
            curve_of(data, runs, key), budgets=range(draws), called=np.array([r[key] for r in runs])
        )
        for key in (old, new)
    )
    means = [f"{100 * curve.mean(macro_f1).mean():.1f}" for curve in (before, after)]
    return [*means, points(after.mean_gain_over(before, macro_f1))]


def main() -> None:
    rows = []
    for name, epochs in RUNS:
        runs = [
            remembered(f"swav {name} {epochs} {s}", partial(from_published, name, epochs, s))
            for s in range(SEEDS)
        ]
        rows.append(
            [
                name,
                epochs,
                *compared(task(name), runs, "without", "with"),
                f"{sum(run['adopted'] for run in runs)} of {SEEDS}",
                compared(task(name), runs, "before", "after")[-1],
            ]
        )
    header = [
        "Set",
        "Epochs",
        "MobileNetV3",
        "With SwAV",
        "Gain",
        "Adopted",
        "Change in the default model",
    ]
    table("Macro-F1 at 100 labels", header, rows)
    runs = [remembered(f"scratch {seed}", partial(from_scratch, seed)) for seed in range(SEEDS)]
    row = ["coffee", *compared(task("coffee"), runs, "supervised", "swav")]
    table(
        "From random weights, at 100 labels",
        ["Set", "Supervised", "SwAV and a head", "Gain"],
        [row],
    )
