"""The real photo sets, their frozen splits, and a cache of their features."""

import csv
import json
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

import workbench
from active_learning.arrays import Bools, Floats, Ints
from active_learning.head import HeadOptions
from active_learning.simulation import hold_out
from active_learning.strategies import Pool
from exporters.runtime.grading import write_csv
from workbench.analysis.simulating import unlabelled_pool
from workbench.commands.demo.coffee import CLASSES as SEVERITY
from workbench.features.embedding import Embedded, features_of
from workbench.features.spec import Encoder, stock_encoder
from workbench.store.photos import Photo, all_photos
from workbench.support.files import write_whole

HERE = Path(__file__).parent
DATA = Path(os.environ.get("WORKBENCH_DATA", HERE.parent.parent / "shared" / "data"))
WORK = HERE / "work"
TASKS = ["coffee", "tea", "coffee-stress", "strawberry", "coffee-noisy"]


def table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@dataclass(frozen=True)
class Task:
    name: str
    project: workbench.Project
    files: list[Path]
    photos: list[Photo]
    classes: list[str]
    truth: Ints
    groups: Ints
    test: Bools
    """The frozen test photos, or a validation share of the rest when tuning."""
    tuning: bool

    @property
    def ordered(self) -> bool:
        return self.classes == SEVERITY

    def embedded_by(self, encoder: Encoder) -> Embedded:
        return features_of(self.project, encoder, self.photos)

    @cached_property
    def embedded(self) -> Embedded:
        return self.embedded_by(stock_encoder(self.project))

    def held(self, seed: int) -> Bools:
        return hold_out(self.truth, self.groups, 0.3, seed) if self.tuning else self.test

    def start(self, seed: int, embedded: Embedded | None = None) -> tuple[Pool, Ints, Floats]:
        """An unlabelled pool, its answers, and the held-out features.

        Each seed keeps its own 90% of the pool, so that strategies without any randomness vary.
        """
        embedded, held = embedded or self.embedded, self.held(seed)
        members = ~held & (np.random.default_rng(seed).random(len(held)) < 0.9)
        pool = unlabelled_pool(self.project, embedded, members)
        options = HeadOptions(len(self.classes), self.ordered)
        pool = replace(pool, options=options, class_names=tuple(self.classes))
        answers = self.truth[members]
        if self.name.endswith("noisy"):
            answers = _off_by_one(answers, len(self.classes), seed)
        return pool, answers, embedded.features[held]


def _off_by_one(labels: Ints, classes: int, seed: int) -> Ints:
    rng = np.random.default_rng([seed, 1])
    step = rng.choice([-1, 1], len(labels))
    step[labels == 0], step[labels == classes - 1] = 1, -1
    return np.where(rng.random(len(labels)) < 0.1, labels + step, labels)


def feature_project(photos: str) -> workbench.Project:
    """Holds a set's features and groups, and never a label."""
    project = workbench.init(WORK / photos, classes=SEVERITY, audit=0)
    groups = DATA / photos / "labels.csv" if photos == "strawberry" else None
    workbench.add(project, [DATA / photos / "photos"], groups)
    return project


def pool_project(data: Task, name: str, seed: int) -> workbench.Project:
    """A new project that never meets the test photos. It starts with their cache, for speed."""
    folder = WORK / "projects" / name
    shutil.rmtree(folder, ignore_errors=True)
    project = workbench.init(folder, classes=data.classes, ordered=data.ordered, audit=0, seed=seed)
    shutil.copytree(data.project.folder / "cache", folder / "cache")
    workbench.add(
        project, [file for file, test in zip(data.files, data.test, strict=True) if not test]
    )
    return project


def give_labels(project: workbench.Project, data: Task, files: Sequence[str | Path]) -> None:
    known = dict(zip(map(str, data.files), data.truth, strict=True))
    rows = [(str(file), data.classes[known[str(file)]]) for file in files]
    write_csv(str(project.folder / "given.csv"), [("file", "label"), *rows])
    workbench.import_labels(project, project.folder / "given.csv")


def remembered(name: str, measure: Callable[[], Any]) -> Any:
    """A long measurement, kept so that an interrupted benchmark can resume."""
    path = WORK / "runs" / f"{name}.json"
    if not path.exists():
        write_whole(path, json.dumps(measure()).encode())
    return json.loads(path.read_bytes())


def _source(name: str) -> str:
    return name if (DATA / name).is_dir() else name.split("-")[0]


def _labels(name: str, files: Sequence[str]) -> list[str]:
    if name == "tea":
        return [file.split("/")[0] for file in files]
    column = "stress" if name == "coffee-stress" else "label"
    given = {row["file"]: row[column] for row in table(DATA / _source(name) / "labels.csv")}
    return [given[file] for file in files]


@cache
def task(name: str, tuning: bool = False) -> Task:
    """With `tuning`, the frozen test photos are left out altogether."""
    source = _source(name)
    project = feature_project(source)
    # The leaves with masks are some of the coffee leaves, and keep their side of its split.
    split = table(HERE / "splits" / f"{name.split('-')[0]}.csv")
    rows = [row for row in split if (DATA / source / "photos" / row["file"]).exists()]
    kept = [
        (row, label)
        for row, label in zip(rows, _labels(name, [row["file"] for row in rows]), strict=True)
        if label != "unassigned" and not (tuning and row["part"] == "test")
    ]
    names = {label for _, label in kept}
    classes = SEVERITY if names == set(SEVERITY) else sorted(names)
    by_path = {path: photo for photo in all_photos(project) for path in photo.paths}
    files = [DATA / source / "photos" / row["file"] for row, _ in kept]
    return Task(
        name,
        project,
        files,
        [by_path[project.stored_path(file)] for file in files],
        classes,
        np.array([classes.index(label) for _, label in kept]),
        np.array([int(row["group"]) for row, _ in kept]),
        np.array([row["part"] == "test" for row, _ in kept]),
        tuning,
    )
