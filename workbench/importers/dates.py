"""Dates as people type them in a table."""

import re
from datetime import date, datetime, timedelta
from pathlib import Path

from dateutil import parser

from workbench.importers.tables import Row
from workbench.support.errors import WorkbenchError, listed


def read_dates(path: Path, rows: list[Row]) -> None:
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
    if re.fullmatch(r"[45]\d{4}", text):  # A spreadsheet's day number, from 2009 on.
        text = str(date(1899, 12, 30) + timedelta(int(text)))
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
