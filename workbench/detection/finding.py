"""`detect` and `damage`: tables of what is on any photos, whether or not they were added."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from active_learning.arrays import Floats
from exporters.runtime.detection import Detector
from exporters.runtime.grading import NOTHING_HERE, write_csv
from exporters.runtime.preprocess import UNREADABLE, on_long_side, open_photo, upright
from workbench.backbones.decoding import in_batches, load_detector
from workbench.backbones.spec import project_finder
from workbench.photos.regions import damaged_share, find_regions
from workbench.project.folder import Project
from workbench.training.predicting import Predicted, photos_below, require_some_readable

Result = TypeVar("Result")
DAMAGE_SIDE = 1024


def _each(
    measure: Callable[[Image.Image], Result], files: Sequence[str]
) -> Iterator[tuple[str, Result | str]]:
    """Each file's result, or why it cannot be read."""

    def attempt(file: str) -> Result | str:
        try:
            with open_photo(file) as image:
                return measure(image)
        except UNREADABLE as error:
            return str(error)

    for batch in in_batches(attempt, files, "Measuring"):
        yield from batch


def boxes_in(detector: Detector, files: Sequence[str]) -> Iterator[tuple[str, Floats | str]]:
    """Corners as shares of the upright photo, and a score."""

    def find(original: Image.Image) -> Floats:
        image = upright(original, max(detector.size), min(detector.size))
        boxes: Floats = detector(on_long_side(image))
        if image.height > image.width:
            return boxes[:, [3, 0, 1, 2, 4]] * [-1, 1, -1, 1, 1] + [1, 0, 1, 0, 0]
        return boxes

    return _each(find, files)


def detect(project: Project, paths: Sequence[str | Path], out: str | Path) -> Predicted:
    """Writes a row per box, or one that says "nothing here"."""
    detector = load_detector(project, project_finder(project))

    def rows(boxes: Floats) -> list[list[Any]]:
        return [["box", *box] for box in boxes.round(4).tolist()] or [[NOTHING_HERE, *[""] * 5]]

    header = ["found", "left", "top", "right", "bottom", "score"]
    return _written(out, header, dict(boxes_in(detector, photos_below(paths))), rows)


def damage(paths: Sequence[str | Path], out: str | Path) -> Predicted:
    """Writes the damaged share of each photo's leaves, in percent; blank if there is no leaf."""

    def measure(original: Image.Image) -> float:
        image = upright(original, DAMAGE_SIDE, 1)
        image.thumbnail((DAMAGE_SIDE, DAMAGE_SIDE))
        return damaged_share(find_regions(np.asarray(image)))

    def rows(share: float) -> list[list[Any]]:
        return [["" if np.isnan(share) else round(100 * share, 2)]]

    return _written(out, ["damaged_percent"], dict(_each(measure, photos_below(paths))), rows)


def _written(
    out: str | Path,
    header: list[str],
    results: dict[str, Result | str],
    rows: Callable[[Result], list[list[Any]]],
) -> Predicted:
    unreadable = {file: why for file, why in results.items() if isinstance(why, str)}
    require_some_readable(len(results), unreadable)
    read = {file: found for file, found in results.items() if not isinstance(found, str)}
    lines = [[file, *row] for file, found in read.items() for row in rows(found)]
    write_csv(str(out), [["file", *header], *lines])
    return Predicted(str(out), len(read), unreadable)
