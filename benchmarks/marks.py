"""A simulated rater's marks, drawn from a set's boxes or masks."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

import workbench
from active_learning.arrays import Floats
from benchmarks.data import Task, folder_of, give_labels, pool_project
from exporters.runtime.grading import write_csv

WITH_MARKS = ("aphids", "lesions")
PER_PHOTO, MISPLACED, COST = 2, 0.1, 1 / 3


@cache
def _boxes() -> dict[str, Floats]:
    coco = json.loads((folder_of("aphids") / "boxes.json").read_bytes())
    found = {}
    for image in coco["images"]:
        boxes = np.array([a["bbox"] for a in coco["annotations"] if a["image_id"] == image["id"]])
        found[image["file_name"]] = (boxes[:, :2] + boxes[:, 2:] / 2) / image["width"]
    return found


def damaged_spots(name: str, file: Path, as_seen: bool) -> Floats:
    """Every spot that a rater could tap, as shares of the photo."""
    if name == "aphids":
        return _boxes()[file.name]
    mask = np.asarray(Image.open(folder_of(name) / "masks" / f"{file.stem}.png"))
    if as_seen and mask.shape[0] > mask.shape[1]:
        mask = np.rot90(mask)
    return np.asarray((np.argwhere(mask)[:, ::-1] + 0.5) / mask.shape[::-1])


def tapped(name: str, file: Path, rng: np.random.Generator, as_seen: bool = True) -> Floats:
    """In what the model sees, or else in the upright photo."""
    spots = damaged_spots(name, file, as_seen)
    spots = spots[rng.choice(len(spots), min(PER_PHOTO, len(spots)), replace=False)]
    return np.where(rng.random((len(spots), 1)) < MISPLACED, rng.random(spots.shape), spots)


def labelled_project(
    data: Task, name: str, labels: int, marked: int, seed: int = 0
) -> workbench.Project:
    """A project with random labels, the first of which have marks if the set has any.

    It also holds any photos that the set has without grades.
    """
    project, rng = pool_project(data, name, seed), np.random.default_rng(seed)
    if (ungraded := folder_of(data.name) / "unlabelled").is_dir():
        workbench.add(project, [ungraded])
    files = [data.files[row] for row in rng.permutation(np.flatnonzero(~data.test))[:labels]]
    give_labels(project, data, files)
    if data.name in WITH_MARKS:
        spots = [
            (str(f), *spot) for f in files[:marked] for spot in tapped(data.name, f, rng, False)
        ]
        write_csv(str(project.folder / "marks.csv"), [("file", "x", "y"), *spots])
        workbench.import_labels(project, project.folder / "marks.csv")
    return project
