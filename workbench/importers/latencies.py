"""Reads the latencies that users measured on their device."""

import math
import re
from contextlib import suppress
from pathlib import Path

from workbench.importers.tables import BLANKS, read_table
from workbench.store.scales import plain
from workbench.support.errors import WorkbenchError, listed


def read_latencies(path: Path) -> dict[int, float]:
    """A model's last row counts, since `benchmark.py` appends. A blank was not measured."""
    found, problems = {}, []
    for row in read_table(path, ["ms"], key="model"):
        model = re.fullmatch(r"(?:model[ -]?)?(\d{1,9})(?:[.,]0+)?", plain(row.cells["model"]))
        if model and (ms := _milliseconds(plain(row.cells["ms"]))):
            found[int(model[1])] = ms
        elif plain(row.cells["ms"]) not in BLANKS:
            problems.append(f"row {row.number}: {row.cells['model']!r}, {row.cells['ms']!r}")
    if problems or not found:
        raise WorkbenchError(
            f"Rows of {path} must have a model's number, and milliseconds such as 12.5:"
            + listed(problems)
        )
    return found


def _milliseconds(text: str) -> float | None:
    """The last point or comma is the decimal sign. 1,250 could be either, and is refused."""
    text = text.removesuffix("ms").replace(" ", "")
    if not re.fullmatch(r"\d+,\d{3}", text):
        with suppress(ValueError):
            value = float(re.sub(r"[.,](?=\d{3}[.,])", "", text).replace(",", "."))
            return value if 0 < value < math.inf else None
    return None
