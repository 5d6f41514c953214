"""The table that gives photos their plant, date and site."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from dateutil import parser

from workbench.errors import WorkbenchError, listed
from workbench.labels.matching import FileNames
from workbench.labels.tables import Row, read_table
from workbench.project.folder import Project
from workbench.project.scales import plain

COLUMNS = {"group": "plant", "date": "date", "site": "site"}
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "?")
NO_PLANT_IDS = (
    "Photos without a plant id were grouped by capture time and likeness. That misses most "
    "repeat shots of a plant, which makes accuracy look better than it is. If plants were "
    "photographed more than once, run `add` again with --table and a `group` column."
)


@dataclass(frozen=True)
class Details:
    path: Path
    rows: list[Row]


def read(path: Path) -> Details:
    rows = read_table(path, any_of=tuple(COLUMNS))
    for row in rows:
        row.cells.update({k: "" for k in COLUMNS if plain(row.cells.get(k, "")) in NO_VALUE})
        row.cells["group"] = plain(row.cells["group"])
    _read_dates(path, [row for row in rows if row.cells["date"]])
    return Details(path, rows)


def apply(project: Project, details: Details) -> list[str]:
    """Stores the table's values, or none of them. Returns notes on rows that match no photo."""
    matched, unmatched = FileNames(project).match(details.rows, details.path.parent)
    if not matched:
        raise WorkbenchError(f"No row of {details.path} names a photo:{listed(unmatched)}")
    first: dict[tuple[str, str], Row] = {}
    conflicts = []
    with project.transaction():
        for row, path, photo_id in matched:
            for column, field in COLUMNS.items():
                if not (value := row.cells[column]):
                    continue
                earlier = first.setdefault((path, column), row)
                if earlier.cells[column] != value:
                    conflicts.append(f"rows {earlier.number} and {row.number}: {column} of {path}")
                changed = project.db.execute(
                    f"UPDATE photos SET {field} = ?1 WHERE id = ?2 AND {field} IS NOT ?1",
                    [value, photo_id],
                )
                if changed.rowcount and column == "group":
                    project.remember("regroup", True)
        if conflicts:
            raise WorkbenchError(f"Rows of {details.path} disagree:{listed(conflicts)}")
    return [f"Rows of {details.path} that were not used:{listed(unmatched)}"] if unmatched else []


def _read_dates(path: Path, rows: list[Row]) -> None:
    """Rewrites dates as ISO. The whole column must settle whether the day or the month is first."""
    readings = {text: _readings(text) for text in {row.cells["date"] for row in rows}}
    bad = [
        f"row {r.number}: {r.cells['date']!r}" for r in rows if not any(readings[r.cells["date"]])
    ]
    if bad:
        raise WorkbenchError(f"Dates in {path} must look like 2026-05-31:{listed(bad)}")
    orders = [order for order in (0, 1) if all(both[order] for both in readings.values())]
    for row in rows:
        both = readings[row.cells["date"]]
        if len({both[order] for order in orders}) != 1:
            raise WorkbenchError(
                f"{path}, row {row.number}: the dates do not show whether the day or the month "
                f"comes first in {row.cells['date']!r}. Write them like 2026-05-31."
            )
        row.cells["date"] = str(both[orders[0]])


def _readings(text: str) -> tuple[date | None, date | None]:
    """The date with the day first and with the month first; None where that is impossible."""
    numeric = re.match(r"(\d\d?)[./-](\d\d?)[./-]\d\d", text)
    try:
        text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text)  # EXIF's spelling
        found = {
            parser.parse(text, default=datetime(n, n, n), ignoretz=True).date() for n in (1, 3)
        }
        (day,) = found  # Two results mean that part of the date was missing.
        if not numeric:
            return day, day
        left, right = int(numeric[1]), int(numeric[2])
        return (
            date(day.year, right, left) if right <= 12 else None,
            date(day.year, left, right) if left <= 12 else None,
        )
    except (ValueError, OverflowError):
        return None, None
