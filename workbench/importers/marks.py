"""Marks of damage, from a table of points, from boxes or from masks."""

import re
from pathlib import Path

from workbench.importers.sheets import read_text
from workbench.importers.tables import BLANKS, Table
from workbench.store.answers import Mark
from workbench.store.project import Project
from workbench.store.scales import plain

Marks = dict[str, list[Mark]]
"""By photo id. An empty list withdraws the marks of an earlier import."""


def marks_in_rows(table: Table) -> tuple[dict[str, Mark], list[str], list[str]]:
    """Each row's point by its `place`, what is wrong with any, and notes."""
    spots, problems = {}, []
    for row in table.rows:
        x, y = row.cells.get("x"), row.cells.get("y")
        if x is None or y is None or (plain(x) in BLANKS and plain(y) in BLANKS):
            continue
        across, down = _share(x), _share(y)
        if across is None or down is None:
            problems.append(
                f"row {row.place}: x and y must be shares of the photo, 0 to 1; got {x!r}, {y!r}"
            )
        else:
            spots[row.place] = across, down
    # Beside grades, x and y are as likely to be the plant's place in the field.
    if table.titles_of("label") and len(problems) > len(spots):
        return {}, [], ["`x` and `y` are not shares of the photo, so they were not taken as marks."]
    return spots, problems, []


def _share(text: str) -> float | None:
    found = re.fullmatch(r"\+?((?:\d+[.,]?\d*|[.,]\d+)(?:e-\d+)?) ?(%?)", plain(text), re.ASCII)
    if not found:
        return None
    value = float(found[1].replace(",", ".")) / (100 if found[2] else 1)
    return value if value <= 1 else None


def json_holds(path: Path) -> set[str]:
    """Whether "grades", "boxes" or both may be in it."""
    text = read_text(path)
    if text.lstrip().startswith("{"):
        return {"boxes"}  # COCO
    boxed = re.search(r'"type"\s*:\s*"rectangle(labels)?"', text)
    return {"grades", "boxes"} if boxed else {"grades"}


def marks_of_regions(
    project: Project, path: Path, mask_value: int | None
) -> tuple[Marks, list[str]]:
    """The centres of boxes, or points well inside masks. Also returns the names that match none."""
    from workbench.importers import boxes, masks  # They bring SciPy.

    if path.is_dir() and not boxes.yolo_files(path):
        return masks.read_masks(project, path, mask_value)
    found, unmatched = boxes.matched_boxes(project, path)
    centres = {key: ((one[:, :2] + one[:, 2:]) / 2).round(5).tolist() for key, one in found.items()}
    return {key: [(x, y) for x, y in points] for key, points in centres.items()}, unmatched
