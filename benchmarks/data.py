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
from active_learning import metrics
from active_learning.arrays import Bools, Floats, Ints, numbered
from active_learning.heads.interface import HeadOptions
from active_learning.patches import Patches
from active_learning.simulation import hold_out
from active_learning.strategies import Pool
from exporters.runtime.grading import write_csv
from workbench.commands.demo.coffee import CLASSES as SEVERITY
from workbench.features.embedding import Embedded, features_of
from workbench.features.relighting import photos_to_relight
from workbench.features.spec import Encoder, stock_encoder
from workbench.store.photos import Photo, all_photos, flaws
from workbench.support.files import write_whole

HERE = Path(__file__).parent
DATA = Path(os.environ.get("WORKBENCH_DATA", HERE.parent.parent / "shared" / "data"))
FIELD_DATA = Path(os.environ.get("WORKBENCH_FIELD_DATA", HERE / "work" / "field"))
"""The sets that state no licence, which are unpacked from their own repositories."""
WORK = HERE / "work"
TASKS = ["aphids", "lesions", "soybean", "coffee", "strawberry-levels", "weeds"]
BY_KAPPA = ("aphids", "lesions", "soybean")
ORDERS = [SEVERITY, ["low", "high"], list("0123"), list("01234")]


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
        return self.classes in ORDERS

    @property
    def metric(self) -> metrics.Metric:
        by_kappa = self.name in BY_KAPPA
        return metrics.kappa(len(self.classes), ordered=True) if by_kappa else metrics.macro_f1

    def embedded_by(self, encoder: Encoder) -> Embedded:
        return features_of(self.project, encoder, self.photos)

    @cached_property
    def embedded(self) -> Embedded:
        return self.embedded_by(stock_encoder(self.project))

    def held(self, seed: int) -> Bools:
        return hold_out(self.truth, self.groups, 0.3, seed) if self.tuning else self.test

    def members(self, seed: int) -> Bools:
        """Each seed keeps its own 90% of the pool, so that strategies with no randomness vary."""
        return ~self.held(seed) & (np.random.default_rng(seed).random(len(self.truth)) < 0.9)

    def start(self, seed: int, embedded: Embedded | None = None) -> Start:
        embedded, held, members = embedded or self.embedded, self.held(seed), self.members(seed)
        part, tested = embedded.only(members), embedded.only(held)
        # One set of relit copies serves every seed. None is of a frozen test photo.
        space, patches = part.for_heads(photos_to_relight(embedded.only(~self.test).photos))
        nothing, flawed = np.zeros(0, int), flaws(part.photos)
        pool = Pool(
            space,
            HeadOptions(len(self.classes), self.ordered),
            tuple(self.classes),
            groups=self.groups[members],
            twins=numbered(photo.twin for photo in part.photos),
            poor=np.array([photo.id in flawed for photo in part.photos]),
            labelled=nothing,
            labels=nothing,
            waiting=nothing,
            excluded=nothing,
            patches=patches,
        )
        answers = self.truth[members]
        return Start(pool, answers, np.flatnonzero(members), tested.features, tested.for_heads()[1])


@dataclass(frozen=True)
class Start:
    """An unlabelled pool with its answers, and the held-out photos."""

    pool: Pool
    answers: Ints
    members: Ints
    """Each pool row's place in the task."""
    features: Floats
    patches: Patches | None

    def labelled(self, rows: Ints) -> Pool:
        return replace(self.pool, labelled=rows, labels=self.answers[rows])

    def probabilities(self, pool: Pool) -> Floats:
        return pool.predict(self.features, self.patches)

    def predicted(self, pool: Pool) -> Ints:
        return pool.head.decide(self.probabilities(pool))


def feature_project(photos: str) -> workbench.Project:
    """Holds a set's features and groups, and never a label."""
    project = workbench.init(WORK / photos, classes=SEVERITY, audit=0)
    groups = folder_of(photos) / "labels.csv" if photos == "strawberry" else None
    workbench.add(project, [folder_of(photos) / "photos"], groups)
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


def folder_of(source: str) -> Path:
    return FIELD_DATA / source if source in ("aphids", "soybean") else DATA / source


def _source(name: str) -> str:
    return name if folder_of(name).is_dir() else name.split("-")[0]


def _labels(name: str, files: Sequence[str]) -> list[str]:
    if name == "tea":
        return [file.split("/")[0] for file in files]
    column = "stress" if name == "coffee-stress" else "label"
    given = {row["file"]: row[column] for row in table(folder_of(_source(name)) / "labels.csv")}
    return [given[file] for file in files]


@cache
def task(name: str, tuning: bool = False) -> Task:
    """With `tuning`, the frozen test photos are left out altogether."""
    source = _source(name)
    project = feature_project(source)
    # The leaves with masks are some of the coffee leaves, and keep their side of its split.
    split = table(HERE / "splits" / f"{source.removesuffix('-regions')}.csv")
    rows = [row for row in split if (folder_of(source) / "photos" / row["file"]).exists()]
    kept = [
        (row, label)
        for row, label in zip(rows, _labels(name, [row["file"] for row in rows]), strict=True)
        if label != "unassigned" and not (tuning and row["part"] == "test")
    ]
    names = {label for _, label in kept}
    classes = next((order for order in ORDERS if names == set(order)), sorted(names))
    by_path = {path: photo for photo in all_photos(project) for path in photo.paths}
    files = [folder_of(source) / "photos" / row["file"] for row, _ in kept]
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
