"""What SwAV adds to MobileNetV3, the Jetson's backbone, under the quick and patch heads."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import workbench
from active_learning.metrics import macro_f1
from active_learning.simulation import Curve
from benchmarks import marks
from benchmarks.data import Task, remembered, task
from benchmarks.light import taken_with, warm
from benchmarks.marks import labelled_project
from benchmarks.report import table
from swav import Recipe
from workbench.features.embedding import features_of
from workbench.features.spec import Branch, stock_encoder
from workbench.store.backbones import backbones
from workbench.store.photos import all_photos
from workbench.support.formatting import points

SETS = ["lesions", "weeds"]
SEEDS, DRAWS, LABELS, MARKED = 1, 10, 60, 15
STEPS = 300
MINUTES = 30


def predictions(project: workbench.Project, data: Task, branch: Branch, first: int) -> list[Any]:
    """For the test photos as taken and under a warm phone, from several draws of labels."""
    embedded = features_of(
        project, replace(stock_encoder(project), branches=(branch,)), data.photos
    )
    same, start, found = embedded.only(data.test), data.start(0, embedded), []
    phones = [(one.features, one.for_heads()[1]) for one in (same, taken_with(warm, data, same))]
    for seed in range(first, first + DRAWS):
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(start.answers))[:LABELS].tolist()
        marked = rows[:MARKED] if data.name in marks.WITH_MARKS else []
        taps = {r: marks.tapped(data.name, data.files[start.members[r]], rng) for r in marked}
        pool = replace(
            start.labelled(np.array(rows)), marks={r: t for r, t in taps.items() if len(t)}
        )
        found.append([pool.head.decide(pool.predict(*one)).tolist() for one in phones])
    return found


def one_run(name: str, seed: int) -> dict[str, Any]:
    """The model's maps draw the tiles, so there is a model first."""
    data = task(name)
    project = labelled_project(data, f"pretrain-{name}-{seed}", LABELS, MARKED, seed)
    workbench.train(project)
    recipe = Recipe(epochs=round(STEPS * Recipe.batch / len(all_photos(project))))
    workbench.pretrain(project, MINUTES, recipe=recipe)
    backbone = backbones(project)[-1]
    branch = Branch(**backbone.branch)
    return {
        "adopted": backbone.use != "off",
        "without": predictions(project, data, replace(branch, weights=None), seed * DRAWS),
        "with": predictions(project, data, branch, seed * DRAWS),
    }


def run_of(name: str, seed: int) -> Any:
    return remembered(f"swav {name} {seed}", partial(one_run, name, seed))


def main() -> None:
    rows = []
    for name in SETS:
        data, runs = task(name), [run_of(name, seed) for seed in range(SEEDS)]
        run = {key: np.concatenate([one[key] for one in runs]) for key in ("without", "with")}
        truth, groups, row = data.truth[data.test], data.groups[data.test], [name]
        for phone in range(2):
            before, after = (
                Curve([LABELS], run[key][:, [phone]], truth, groups, len(data.classes))
                for key in ("without", "with")
            )
            row += [
                f"{100 * before.mean(macro_f1)[0]:.1f}",
                points(after.mean_gain_over(before, macro_f1)),
            ]
        rows.append([*row, f"{sum(one['adopted'] for one in runs)} of {SEEDS}"])
    header = ["Set", "MobileNetV3", "SwAV adds", "Under a warm phone", "SwAV adds", "Adopted"]
    table("Macro-F1", header, rows)
