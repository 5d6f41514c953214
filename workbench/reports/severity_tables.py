"""Summaries, trials and scouting as people read them: in the terminal, on pages and on paper."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from workbench.store.scales import Scale
from workbench.support.formatting import counted

if TYPE_CHECKING:
    from workbench.analysis.scouting import Scouted
    from workbench.analysis.summarising import Summary
    from workbench.analysis.trials import Result

Table = list[list[str]]
"""A header and rows."""
NOT_GIVEN = "(not given)"
MOST_AT_ONCE = 2000


def measure_name(scale: Scale, measure: str = "index") -> str:
    if measure == "incidence":
        return "Incidence (%)"
    if scale.numeric:
        return "Mean severity (%)" if scale.unit == "percent" else "Mean count"
    return "Severity index"


def summary_table(summary: Summary, scale: Scale) -> Table:
    table = [[*summary.by, "Photos", "Graded", measure_name(scale), "Incidence (%)", "Note"]]
    for cell in summary.cells:
        note = f"needs {counted(cell.checks_needed, 'more check')}" if cell.checks_needed else ""
        counts = [f"{cell.photos:,}", f"{cell.graded:,}"]
        table.append([*named(cell.values), *counts, cell.index.text(), cell.incidence.text(), note])
    return _without_empty_columns(table)


def shares_table(summary: Summary) -> Table:
    rows = [
        [*named(cell.values), *(share.text(0) for share in cell.shares.values())]
        for cell in summary.cells
    ]
    return [[*summary.by, *summary.cells[0].shares], *rows]


def trial_table(results: Sequence[Result], measure: str, digits: int = 1) -> Table:
    contrasts = ["Difference from control", "p", "p (Holm)", "Control (%)", "Henderson-Tilton (%)"]
    table = [["Date", "Treatment", "Plots", measure, *contrasts, "Note"]]
    for one in results:
        row = [one.date, one.treatment, str(one.plots), one.mean.text(digits)]
        row += [one.difference.text(digits), _p(one.p), _p(one.p_holm)]
        table.append([*row, one.abbott.text(0), one.henderson_tilton.text(0), one.note])
    return _without_empty_columns(table)


def scouting_table(scouted: Scouted) -> Table:
    rows = [
        [*named(one.values), f"{one.photos:,}", f"{one.graded:,}", one.percent.text(0), one.advice]
        for one in scouted.blocks
    ]
    return [[*scouted.by, "Photos", "Graded", "Percent", "Verdict"], *rows]


def as_lines(table: Table, at_most: int = 60) -> list[str]:
    shown = table[: at_most + 1]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in shown]
    if len(shown) < len(table):
        lines.append(f"and {len(table) - len(shown):,} more rows, which --out FILE writes.")
    return lines


def pick_command(checks: int, by: Sequence[str]) -> str:
    return f"workbench pick -n {min(checks, MOST_AT_ONCE)} --by {shlex.quote(','.join(by))}"


def scout_command(grades: int) -> str:
    return f"workbench pick -n {min(grades, MOST_AT_ONCE)} --scout"


def named(values: Sequence[str]) -> list[str]:
    return [value or NOT_GIVEN for value in values]


def _p(value: float | None) -> str:
    if value is None:
        return ""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _without_empty_columns(table: Table) -> Table:
    filled = [column for column in zip(*table, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*filled, strict=True)]
