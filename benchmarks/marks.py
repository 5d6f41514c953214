"""A simulated rater's marks, drawn from a set's boxes or masks."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from active_learning.arrays import Floats
from benchmarks.data import folder_of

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


def damaged_spots(name: str, file: Path) -> Floats:
    """Every spot that a rater could tap, as shares of what the model sees."""
    if name == "aphids":
        return _boxes()[file.name]
    mask = np.asarray(Image.open(folder_of(name) / "masks" / f"{file.stem}.png"))
    mask = np.rot90(mask) if mask.shape[0] > mask.shape[1] else mask
    return np.asarray((np.argwhere(mask)[:, ::-1] + 0.5) / mask.shape[::-1])


def tapped(name: str, file: Path, rng: np.random.Generator) -> Floats:
    spots = damaged_spots(name, file)
    spots = spots[rng.choice(len(spots), min(PER_PHOTO, len(spots)), replace=False)]
    return np.where(rng.random((len(spots), 1)) < MISPLACED, rng.random(spots.shape), spots)
