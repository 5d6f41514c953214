"""Reads the latencies that users measured on their device."""

import re
from pathlib import Path

from workbench.errors import WorkbenchError, listed
from workbench.labels.tables import read_table


def read_latencies(path: Path) -> dict[int, float]:
    """A model's last row counts, since `benchmark.py` appends."""
    found, problems = {}, []
    for row in read_table(path, ["ms"], key="model"):
        model = re.fullmatch(
            r"(?:model[ -]?)?(\d{1,9})(?:[.,]0+)?", row.cells["model"], re.IGNORECASE
        )
        ms = re.fullmatch(r"(\d+(?:\.\d+|,\d\d?)?)\s*(?:ms)?", row.cells["ms"], re.IGNORECASE)
        if model and ms and (value := float(ms[1].replace(",", "."))):
            found[int(model[1])] = value
        else:
            problems.append(f"row {row.number}: {row.cells['model']!r}, {row.cells['ms']!r}")
    if problems or not found:
        raise WorkbenchError(
            f"Rows of {path} must have a model's number, and milliseconds such as 12.5:"
            + listed(problems)
        )
    return found
