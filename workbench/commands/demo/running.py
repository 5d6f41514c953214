"""`demo`: several rounds of the loop, ending in a project that `up` opens."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import workbench
from workbench.analysis.evaluation import Evaluation
from workbench.commands.demo import coffee, leaves
from workbench.importers.matching import FileNames
from workbench.importers.tables import read_table
from workbench.store.answers import Answer, Labels, Origin, record
from workbench.store.project import DATABASE_FILE, Project
from workbench.store.queue import waiting
from workbench.store.scales import READY_SCALES, plain
from workbench.support.errors import WorkbenchError, listed
from workbench.support.files import now
from workbench.support.progress import say

DRAWN_LEAVES, DRAWN_SIZE = 400, 160
BATCH = 30
SWAV_MINUTES = 0.25
STAND_IN = "demo stand-in"
KNOWN_ORDERS = [coffee.CLASSES, *(s.classes for s in READY_SCALES.values() if s.ordered)]


@dataclass(frozen=True)
class Demo:
    about: str
    curve: list[Evaluation]
    bundle: str


def run_demo(
    folder: str | Path,
    photos: Path | None = None,
    labels: Path | None = None,
    download_coffee: bool = False,
    classes: Sequence[str] | None = None,
    ordered: bool = True,
    rounds: int = 5,
) -> Demo:
    """Run again, it finishes the rounds that are left."""
    folder, size = Path(folder), None
    if (photos is None) != (labels is None) or (photos and download_coffee):
        raise WorkbenchError("Give both --photos and --labels, or --coffee, or none of them.")
    if (folder / DATABASE_FILE).exists():
        earlier = Project(folder)
        if workbench.status(earlier).photos and not earlier.recall("demo"):
            raise WorkbenchError(f"{folder} is a real project. Name another folder for the demo.")
    if photos and labels:
        about = f"Real photos from {photos}, with their known labels standing in for the expert."
    elif download_coffee:
        about, (photos, labels) = coffee.CREDIT, coffee.download(folder / "coffee")
    else:
        about = "These leaves are drawn, so the figures show the loop and not real accuracy."
        (photos, labels), size = leaves.draw_set(folder / "drawn", DRAWN_LEAVES), DRAWN_SIZE
    say(about)
    rows = [row for row in read_table(labels, any_of=["label"]) if row.cells["label"]]
    if not classes:
        classes, has_order = _classes_in([row.cells["label"] for row in rows])
        ordered &= has_order
    project = workbench.init(folder, classes=classes, ordered=ordered, size=size)
    if unknown := {
        r.cells["label"] for r in rows if project.scale.number(r.cells["label"]) is None
    }:
        raise WorkbenchError(f"These labels are not among the classes:{listed(sorted(unknown))}")
    project.remember("demo", True)
    has_groups = any("group" in row.cells for row in read_table(labels, any_of=["label", "group"]))
    workbench.add(project, [photos], labels if has_groups else None)
    matched, _ = FileNames(project).match(rows, labels.parent)
    known = {photo_id: row.cells["label"] for row, _, photo_id in matched}
    if not workbench.list_backbones(project):
        workbench.pretrain(project, SWAV_MINUTES)
    for number in range(Labels(project).spent // BATCH, rounds):
        say(f"Round {number + 1} of {rounds}: pick, grade, train.")
        if not waiting(project, Labels(project)):
            workbench.pick(project, BATCH)
        ids = [row["photo_id"] for row in waiting(project, Labels(project))]
        record(project, [_answer(key, known.get(key)) for key in ids])
        workbench.train(project)
    bundle = workbench.export(project).folder
    return Demo(about, workbench.budget_curve(project), bundle)


def _answer(photo_id: str, label: str | None) -> Answer:
    return Answer(
        photo_id,
        "grade" if label else "skip",
        label,
        STAND_IN,
        Origin.GRADING,
        "demo",
        "demo",
        now(),
    )


def _classes_in(labels: list[str]) -> tuple[list[str], bool]:
    """The classes, and whether their order is known. It is never guessed."""
    names = {plain(label): label for label in labels}
    for order in KNOWN_ORDERS:
        if names.keys() <= {plain(name) for name in order}:
            return [name for name in order if plain(name) in names], True
    if all(name.isdecimal() for name in names):
        return sorted(names, key=int), True
    say("Treating the classes as unordered. Give --classes a,b,c if they rise in severity.")
    return sorted(names.values()), False
