"""Dates as people type them in a table."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

from dateutil import parser

from workbench.importers.tables import Row
from workbench.support.errors import WorkbenchError, listed

ORDERS = ("dmy", "mdy", "ymd")
YEARS_BACK = 10
"""A year of two digits is taken for a recent one."""


def read_dates(path: Path, rows: list[Row]) -> None:
    """Rewrites dates as ISO. The whole column must settle the order of day, month and year."""
    readings = {text: _readings(text) for text in {row.cells["date"] for row in rows}}
    bad = [f"row {r.place}: {r.cells['date']!r}" for r in rows if not readings[r.cells["date"]]]
    if bad:
        raise WorkbenchError(f"Dates in {path} must look like 2026-05-31:{listed(bad)}")
    orders = [order for order in ORDERS if all(order in days for days in readings.values())]
    for row in rows:
        days = {readings[row.cells["date"]][order] for order in orders}
        if len(days) != 1:
            raise WorkbenchError(
                f"{path}, row {row.place}: the dates do not show the order of day, month and year "
                f"in {row.cells['date']!r}. Write them like 2026-05-31."
            )
        row.cells["date"] = str(days.pop())


def _readings(text: str) -> dict[str, date]:
    """What the text means in each order in which it is a date."""
    if serial := re.fullmatch(r"([45]\d{4})([.,]\d+)?", text):  # A spreadsheet's day, from 2009 on.
        return dict.fromkeys(ORDERS, date(1899, 12, 30) + timedelta(int(serial[1])))
    if found := re.match(r"(\d\d?)([./-]) ?(\d\d?)[./-] ?(\d{4}|\d\d?)(?!\d)", text):
        return _by_order(found[1], found[3], found[4], dashed=found[2] == "-")
    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text)  # EXIF's spelling
    try:
        days = {parser.parse(text, default=datetime(n, n, n), ignoretz=True).date() for n in (1, 3)}
        (day,) = days  # Two results mean that part of the date was missing.
    except ValueError, OverflowError:
        return {}
    return dict.fromkeys(ORDERS, day) if str(day.year) in text or _is_recent(day.year) else {}


def _by_order(first: str, second: str, third: str, dashed: bool) -> dict[str, date]:
    days = {}
    for order in ORDERS:
        part = dict(zip(order, (first, second, third), strict=True))
        year = int(part["y"]) if len(part["y"]) == 4 else 2000 + int(part["y"])
        if len(part["y"]) == 4 or _is_recent(year):
            with suppress(ValueError):
                days[order] = date(year, int(part["m"]), int(part["d"]))
    if len(days) > 1 and not dashed:
        days.pop("ymd", None)  # With dots or slashes, few people put a short year first.
    return days


def _is_recent(year: int) -> bool:
    return -1 <= date.today().year - year <= YEARS_BACK
