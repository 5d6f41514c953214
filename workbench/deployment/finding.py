"""`detect` and `damage`: tables of what is on any photos, whether or not they were added."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from active_learning.arrays import Floats
from exporters.runtime.grading import NOTHING_HERE
from exporters.runtime.preprocess import upright
from exporters.runtime.receipts import may_replace, write_receipt
from workbench.deployment.predicting import Predicted, photos_below, require_some_readable
from workbench.features.decoding import load_detector
from workbench.features.spec import project_finder
from workbench.models.detecting import boxes_in, measure_each
from workbench.store.outputs import check_output, write_table
from workbench.store.project import Project
from workbench.support.regions import damaged_share, find_regions
from workbench.support.spreadsheets import TABLE_SUFFIXES

DAMAGE_SIDE = 1024


def detect(
    project: Project, paths: Sequence[str | Path], out: str | Path, force: bool = False
) -> Predicted:
    """Writes a row per box, or one that says "nothing here"."""
    check_output(project, out, "detect", force, TABLE_SUFFIXES)
    detector = load_detector(project, project_finder(project))

    def rows(boxes: Floats) -> list[list[Any]]:
        return [["box", *box] for box in boxes.astype(float).round(4).tolist()] or [
            [NOTHING_HERE, *[""] * 5]
        ]

    header = ["found", "left", "top", "right", "bottom", "score"]
    table, done = _table(out, header, dict(boxes_in(detector, photos_below(paths))), rows)
    write_table(project, out, table, "detect", force)
    return done


def damage(paths: Sequence[str | Path], out: str | Path, force: bool = False) -> Predicted:
    """Writes the damaged share of each photo's leaves, in percent; blank if there is no leaf."""
    check_output(None, out, "damage", force or may_replace(str(out), "damage"), TABLE_SUFFIXES)

    def measure(original: Image.Image) -> float:
        image = upright(original, DAMAGE_SIDE, 1)
        image.thumbnail((DAMAGE_SIDE, DAMAGE_SIDE))
        return damaged_share(find_regions(np.asarray(image)))

    def rows(share: float) -> list[list[Any]]:
        return [["" if np.isnan(share) else round(100 * share, 2)]]

    measured = dict(measure_each(measure, photos_below(paths)))
    table, done = _table(out, ["damaged_percent"], measured, rows)
    write_table(None, out, table, "damage", force or may_replace(str(out), "damage"))
    write_receipt(str(out), "damage")
    return done


def _table[Result](
    out: str | Path,
    header: list[str],
    results: dict[str, Result | str],
    rows: Callable[[Result], list[list[Any]]],
) -> tuple[list[list[Any]], Predicted]:
    unreadable = {file: why for file, why in results.items() if isinstance(why, str)}
    require_some_readable(len(results), unreadable)
    read = {file: found for file, found in results.items() if not isinstance(found, str)}
    lines = [[file, *row] for file, found in read.items() for row in rows(found)]
    return [["file", *header], *lines], Predicted(str(out), len(read), unreadable)
