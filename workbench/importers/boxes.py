"""Reads boxes from Label Studio's JSON export, a COCO file or a folder of YOLO files."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ftfy import guess_bytes

from active_learning.arrays import Floats
from exporters.runtime.preprocess import walk
from workbench.importers.annotations import Task, file_name
from workbench.importers.matching import FileNames
from workbench.importers.tables import Row, check_file
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError, listed

Named = Iterator[tuple[str, list[list[float]]]]
"""File names, each with its boxes' corners as shares of the upright photo."""

NOT_BOXES = ("classes", "readme", "train", "val", "valid", "test")
SLACK = 0.05


def read_boxes(project: Project, path: Path) -> tuple[dict[str, Floats], list[str]]:
    """Boxes by photo id, and notes. A photo that is listed with no box shows nothing to find."""
    try:
        named = list(_yolo(path) if path.is_dir() else _json(path))
    except (KeyError, TypeError, ValueError, ZeroDivisionError, RecursionError) as error:
        raise WorkbenchError(
            f"{path} must be Label Studio's full JSON export, a COCO file, or a folder of YOLO "
            f"files: {type(error).__name__}: {str(error)[:200]}"
        ) from None
    ours = {key for (key,) in project.db.execute("SELECT id FROM photos")}
    rows = [Row(n, {"file": name}) for n, (name, _) in enumerate(named, 1) if name not in ours]
    matched, unmatched = FileNames(project).match(rows, path.parent)
    ids = {row.number: photo_id for row, _, photo_id in matched}
    found = {}
    for number, (name, corners) in enumerate(named, 1):
        boxes = np.array(corners, float).reshape(-1, 4)
        if not (np.abs(boxes - 0.5) <= 0.5 + SLACK).all() or (boxes[:, 2:] < boxes[:, :2]).any():
            raise WorkbenchError(
                f"In {path}, a box of {name} lies outside the photo or inside out."
            )
        if key := ids.get(number, name in ours and name):
            found[key] = boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)].clip(0, 1)
    if not any(len(boxes) for boxes in found.values()):
        raise WorkbenchError(f"{path} has no box on a photo of this project.{listed(unmatched)}")
    return found, [f"Not used:{listed(unmatched)}"] if unmatched else []


def _text(path: Path) -> str:
    check_file(path)
    return guess_bytes(path.read_bytes())[0].removeprefix("\N{BYTE ORDER MARK}")


def _json(path: Path) -> Named:
    document = json.loads(_text(path))
    return _label_studio(document) if isinstance(document, list) else _coco(document)


def _label_studio(tasks: list[Any]) -> Named:
    for task in map(Task.model_validate, tasks):
        if given := [one for one in task.annotations if not one.was_cancelled]:
            parts = max(given, key=lambda one: (one.updated_at, one.id)).result or []
            boxes = [_rectangle(p) for p in parts if p["type"] in ("rectanglelabels", "rectangle")]
            yield task.data.get("photo") or file_name(task), boxes


def _rectangle(part: dict[str, Any]) -> list[float]:
    """Percentages, turned clockwise about the top left corner."""
    value, size = (
        part["value"],
        np.array([part.get(f"original_{s}", 1) for s in ("width", "height")]),
    )
    angle = math.radians(value.get("rotation") or 0)
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [value["width"], value["height"]] * size
    turned = corners @ [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
    return _around((turned / size + [value["x"], value["y"]]) / 100)


def _coco(document: dict[str, Any]) -> Named:
    by_image = defaultdict(list)
    for annotation in document["annotations"]:
        left, top, width, height = map(float, annotation["bbox"])
        by_image[str(annotation["image_id"])].append([left, top, left + width, top + height])
    for image in document["images"]:
        size = [float(image["width"]), float(image["height"])] * 2
        boxes = by_image.pop(str(image["id"]), [])
        yield (
            image["file_name"],
            [[end / n for end, n in zip(box, size, strict=True)] for box in boxes],
        )
    if by_image:
        raise ValueError(f"no image has the id {next(iter(by_image))}")


def _yolo(folder: Path) -> Named:
    for path in map(Path, walk(str(folder))):
        if path.suffix.lower() == ".txt" and path.stem.lower().split(".")[0] not in NOT_BOXES:
            lines = [line.split() for line in _text(path).splitlines() if line.strip()]
            # Label Studio gives its uploads a random prefix.
            name = re.sub(r"^[0-9a-f]{8}-(?=.)(?<!^\d{8}-)", "", path.stem)
            yield f"{path.parent.name}/{name}", [_yolo_box(path, line) for line in lines]


def _yolo_box(path: Path, words: list[str]) -> list[float]:
    """A class, and then a centre and a size, or the points of an outline."""
    try:
        values = np.array(words[1:], float)
        if len(values) >= 6:
            return _around(values.reshape(-1, 2))
        x, y, width, height = values[:4]
    except ValueError:
        raise WorkbenchError(
            f"Lines of {path} must be like `0 0.5 0.5 0.2 0.1`; got {' '.join(words)[:80]!r}."
        ) from None
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def _around(points: Floats) -> list[float]:
    return [*points.min(axis=0), *points.max(axis=0)]
