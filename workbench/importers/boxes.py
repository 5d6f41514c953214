"""Reads boxes from Label Studio's JSON export, a COCO file or a folder of YOLO files."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from active_learning.arrays import Floats
from exporters.runtime.preprocess import walk
from workbench.importers.annotations import Task, file_name
from workbench.importers.dataset_names import match_names
from workbench.importers.sheets import read_text
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError, listed

Named = Iterator[tuple[str, list[list[float]]]]
"""File names, each with its boxes' corners as shares of the upright photo."""

NOT_BOXES = ("classes", "readme", "train", "val", "valid", "test")
SLACK = 0.05
DOUBT_FROM = 5
"""Fewer outlines than this may look like keypoints by chance."""


def read_boxes(project: Project, path: Path) -> tuple[dict[str, Floats], list[str]]:
    """Boxes by photo id, and notes. A photo that is listed with no box shows nothing to find."""
    found, unmatched = matched_boxes(project, path)
    return found, [f"Not used:{listed(unmatched)}"] if unmatched else []


def matched_boxes(project: Project, path: Path) -> tuple[dict[str, Floats], list[str]]:
    """Boxes by photo id, and why each of the other names was not used."""
    try:
        named = list(_yolo(path) if path.is_dir() else _json(path))
    except (KeyError, TypeError, ValueError, ZeroDivisionError, RecursionError) as error:
        raise WorkbenchError(
            f"{path} must be Label Studio's full JSON export, a COCO file, or a folder of YOLO "
            f"files: {type(error).__name__}: {str(error)[:200]}"
        ) from None
    beside = path if path.is_dir() else path.parent
    ids, unmatched = match_names(project, [name for name, _ in named], beside)
    found: dict[str, Floats] = {}
    doubtful = {}
    for position, (name, corners) in enumerate(named):
        boxes = np.array(corners, float).reshape(-1, 4)
        if not (np.abs(boxes - 0.5) <= 0.5 + SLACK).all() or (boxes[:, 2:] < boxes[:, :2]).any():
            raise WorkbenchError(
                f"In {path}, a box of {name} lies outside the photo or inside out."
            )
        if key := ids.get(position):
            boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)].clip(0, 1)
            if not np.array_equal(found.setdefault(key, boxes), boxes):
                doubtful[key] = (
                    f"{name!r} comes again with other boxes; export without augmentation"
                )
    found = {key: boxes for key, boxes in found.items() if key not in doubtful}
    unmatched += doubtful.values()
    if not any(len(boxes) for boxes in found.values()):
        raise WorkbenchError(f"{path} has no box on a photo of this project.{listed(unmatched)}")
    return found, unmatched


def _json(path: Path) -> Named:
    document = json.loads(read_text(path))
    return _label_studio(document) if isinstance(document, list) else _coco(document)


def _label_studio(tasks: list[Any]) -> Named:
    for task in map(Task.model_validate, tasks):
        if given := [one for one in task.annotations if not one.was_cancelled]:
            parts = max(given, key=lambda one: (one.updated_at, one.id)).result or []
            boxes = [_rectangle(p) for p in parts if p["type"] in ("rectanglelabels", "rectangle")]
            yield str(task.data.get("photo") or file_name(task)), boxes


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
            str(image["file_name"]),
            [[end / n for end, n in zip(box, size, strict=True)] for box in boxes],
        )
    if by_image:
        raise ValueError(f"no image has the id {next(iter(by_image))}")


def yolo_files(folder: Path) -> list[Path]:
    paths = (Path(path) for path in walk(str(folder)) if path.lower().endswith(".txt"))
    return [path for path in paths if path.stem.lower().split(".")[0] not in NOT_BOXES]


def _yolo(folder: Path) -> Named:
    """A line is a class, and then a centre and a size with any keypoints, or else an outline."""
    files = {
        path: [_numbers(path, line) for line in read_text(path).splitlines() if line.strip()]
        for path in yolo_files(folder)
    }
    poses = _are_poses(
        folder, [line for lines in files.values() for line in lines if len(line) > 5]
    )
    for path, lines in files.items():
        boxes = []
        for line in lines:
            if len(line) > 5 and not poses:
                boxes.append(_around(line[: len(line) // 2 * 2].reshape(-1, 2)))
            else:
                boxes.append([*(line[:2] - line[2:4] / 2), *(line[:2] + line[2:4] / 2)])
        yield path.relative_to(folder).with_suffix("").as_posix(), boxes


def _numbers(path: Path, line: str) -> Floats:
    with suppress(ValueError):
        if len(values := np.array(line.split()[1:], float)) >= 4:
            return values
    raise WorkbenchError(f"Lines of {path} must be like `0 0.5 0.5 0.2 0.1`; got {line[:80]!r}.")


def _are_poses(folder: Path, lines: list[Floats]) -> bool:
    """Whether the long lines are boxes with keypoints, which all have the same number of them."""
    if len({len(line) for line in lines}) != 1:
        return False
    above = [folder.resolve(), *folder.resolve().parents[:2]]
    described = [read_text(path) for one in above for path in one.glob("*.y*ml") if path.is_file()]
    if any(re.search(r"^kpt_shape\s*:", text, re.MULTILINE) for text in described):
        return True
    values = np.array(lines)
    if (values.shape[1] - 4) % 3 == 0 and np.isin(values[:, 6::3], (0, 1, 2)).all():
        return True  # Each keypoint has x, y and its visibility.
    if values.shape[1] % 2 or len(values) < DOUBT_FROM or described:
        return False
    points = values.reshape(len(values), -1, 2)
    in_the_box = np.abs(points[:, 2:] - points[:, :1]) <= points[:, 1:2] / 2 + 0.01
    rectangles = points.shape[1] == 4 and np.allclose(
        points[:, 0] + points[:, 2], points[:, 1] + points[:, 3], atol=0.01
    )
    if not rectangles and (in_the_box | (points[:, 2:] == 0)).all():
        raise WorkbenchError(
            f"The lines in {folder} could be outlines, or boxes with keypoints. Put the data set's "
            "data.yaml beside them."
        )
    return False


def _around(points: Floats) -> list[float]:
    return [*points.min(axis=0), *points.max(axis=0)]
