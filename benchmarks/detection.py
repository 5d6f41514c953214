"""The detector, damaged area and preprocessing, on the coffee leaves that have masks."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

import workbench
from active_learning.arrays import Floats
from active_learning.metrics import macro_f1, paired_mean
from active_learning.simulation import Curve
from benchmarks.data import DATA, Task, give_labels, pool_project, remembered, table, task
from benchmarks.finetuning import test_predictions
from benchmarks.report import share
from benchmarks.report import table as print_table
from exporters.runtime.detection import Detector
from workbench.features.spec import NETWORK_BRANCH, Branch, Encoder, prepared, project_finder
from workbench.models.detecting import boxes_in
from workbench.support.formatting import points
from workbench.support.regions import LESION, damaged_share
from workbench.training.detector.scoring import Matches

SEEDS = 3
MINUTES = float(os.environ.get("DETECTOR_MINUTES", 4))
SMALLEST_LESION = 16
"""Pixels, of 640 x 320."""
GRADE_BOUNDS = [0.1, 5, 10, 15]
STEPS = ["illumination", "grey-world", "clahe", "leaf-crop"]
MASKS = DATA / "coffee-regions" / "masks"


def mask_of(file: Path) -> np.ndarray:
    return np.asarray(Image.open(MASKS / f"{file.stem}.png"))


def lesion_boxes(file: Path) -> Floats:
    mask = mask_of(file)
    parts, _ = ndimage.label(mask == LESION, np.ones((3, 3)))
    boxes = [
        [columns.start, rows.start, columns.stop, rows.stop]
        for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1)
        if np.sum(parts[rows, columns] == number) >= SMALLEST_LESION
    ]
    return np.asarray(np.reshape(boxes, (-1, 4)) / np.tile(mask.shape[::-1], 2))


def as_coco(files: list[Path], out: Path) -> Path:
    images = [{"id": n, "file_name": f.name, "width": 1, "height": 1} for n, f in enumerate(files)]
    boxes = [
        {"image_id": number, "bbox": [*box[:2], *(box[2:] - box[:2])]}
        for number, file in enumerate(files)
        for box in lesion_boxes(file)
    ]
    out.write_text(json.dumps({"images": images, "annotations": boxes}))
    return out


def files_of(data: Task, test: bool) -> list[Path]:
    return [data.files[row] for row in np.flatnonzero(data.test == test)]


def detector_run(seed: int) -> dict[str, Any]:
    data = task("coffee-regions")
    project, pool = pool_project(data, "detector", seed), files_of(data, test=False)
    workbench.set_detector(project, as_coco(pool, project.folder / "boxes.json"), minutes=MINUTES)
    finder, test = project_finder(project), files_of(data, test=True)
    detector = Detector(str(project.folder / "models" / finder.file), 0.01)
    found = [np.asarray(boxes) for _, boxes in boxes_in(detector, list(map(str, test)))]
    truth = [lesion_boxes(file) for file in test]
    at_50, overall = Matches.of(found, truth).mean_average_precision(np.arange(len(test)))
    empty = np.array([not np.any(boxes[:, 4] >= finder.threshold) for boxes in found])
    clean = np.array([not len(boxes) for boxes in truth])
    give_labels(project, data, pool)
    right = {}
    for name, steps in (("whole", "[]"), ("crops", '["detector"]')):
        (project.folder / "recipe.toml").write_text(f"preprocess = {steps}")
        workbench.train_recipe(project, project.folder / "recipe.toml")
        right[name] = float(np.mean(test_predictions(project, data) == data.truth[data.test]))
    return right | {
        "mAP@0.5": at_50.value,
        "mAP@0.5:0.95": overall.value,
        'Clean leaves called "nothing here"': float(empty[clean].mean()),
        "Leaves with lesions called so": float(empty[~clean].mean()),
    }


def detector() -> None:
    runs = [remembered(f"detector {seed}", partial(detector_run, seed)) for seed in range(SEEDS)]
    names = {"whole": "Grades right, from whole photos", "crops": "From the detector's crops"}
    rows = [[names.get(key, key), *(f"{100 * run[key]:.1f}" for run in runs)] for key in runs[0]]
    header = ["Figure", *(f"Seed {seed}" for seed in range(SEEDS))]
    print_table("The detector on lesions", header, rows[2:] + rows[:2])


def damage() -> None:
    data = task("coffee-regions")
    files, out = files_of(data, test=True), data.project.folder / "damage.csv"
    workbench.damage(files, out)
    found = np.array([float(row["damaged_percent"]) for row in table(out)])
    drawn = np.array([100 * damaged_share(mask_of(file)) for file in files])
    error = paired_mean(np.abs(found - drawn) / 100, data.groups[data.test])
    grades = [
        f"{100 * np.mean(np.digitize(area, GRADE_BOUNDS) == data.truth[data.test]):.0f}"
        for area in (found, drawn)
    ]
    row = [len(files), share(error), f"{np.corrcoef(found, drawn)[0, 1]:.2f}", *grades]
    header = ["Leaves", "Mean error", "Correlation", "Grade right", "From the masks"]
    print_table("Damaged area against the masks", header, [row])


def with_steps(name: str, steps: list[str]) -> Curve:
    """MobileNetV3 and colour alone, on 100 random labels, without the test photos."""
    data, seeds = task(name, tuning=True), 10

    def predicted() -> list[list[int]]:
        plain = Encoder(
            (Branch(NETWORK_BRANCH.name), Branch("colour")), *data.embedded.source.encoder.size
        )
        embedded, found = data.embedded_by(prepared(data.project, plain, steps)), []
        for seed in range(seeds):
            start = data.start(seed, embedded)
            rows = np.random.default_rng(seed).permutation(len(start.answers))[:100]
            labels = np.full(len(data.truth), -1)
            labels[data.held(seed)] = start.predicted(start.labelled(rows))
            found.append(labels.tolist())
        return found

    runs = np.array(remembered(f"steps {name} {' '.join(steps)}", predicted))[:, None]
    return Curve([100], runs, data.truth, data.groups, len(data.classes))


def preprocessing() -> None:
    sets = ["coffee", "coffee-regions", "tea"]
    rows = [
        [
            step,
            *(
                points(with_steps(n, [step]).mean_gain_over(with_steps(n, []), macro_f1))
                for n in sets
            ),
        ]
        for step in STEPS
    ]
    print_table("Change in macro-F1 from each step", ["Step", *sets], rows)


def main() -> None:
    detector()
    damage()
    preprocessing()
