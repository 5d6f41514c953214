"""Commands that turn grades into results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

import workbench
from workbench.cli.output import Report, project
from workbench.reports import severity_tables as tables

Out = Annotated[Path | None, Option(metavar="FILE", help="Write a .csv, .tsv or .xlsx table.")]
Force = Annotated[bool, Option("--force", help="Replace a file that this command did not write.")]
REPORT = "workbench report"


def _column(what: str) -> object:
    return Option(metavar="COLUMN", help=f"The column that holds {what}.")


def summary(
    by: Annotated[str, Option(metavar="COLUMNS", help="Such as treatment,date.")] = "",
    out: Out = None,
    force: Force = False,
) -> Report:
    """Severity index, incidence and class shares for each cell, with 95% intervals.

    Example: workbench summary --by site,date --out severity.csv
    """
    opened = project()
    found = workbench.summary(opened, by, out, force)
    lines = tables.as_lines(tables.summary_table(found, opened.scale))
    return Report(found, [*lines, *found.notes, *_wrote(out)], _next(found.checks_needed, found.by))


def trial(
    treatment: Annotated[str | None, _column("the treatment")] = None,
    block: Annotated[str | None, _column("the block")] = None,
    plot: Annotated[str | None, _column("the plot")] = None,
    control: Annotated[str | None, Option(help="The untreated control's name.")] = None,
    date: Annotated[str | None, _column("the date or the day, if it is not `date`")] = None,
    before: Annotated[str | None, Option(help="The date of the count before spraying.")] = None,
    measure: Annotated[str, Option(help="index or incidence.")] = "",
    out: Out = None,
    plots: Annotated[Path | None, Option(metavar="FILE", help="One row a plot and date.")] = None,
    force: Force = False,
) -> Report:
    """Treatment means, AUDPC, percent control and contrasts. The design is remembered.

    Example: workbench trial --treatment spray --block block --plot plot --control untreated
    """
    opened = project()
    found = workbench.trial(
        opened, treatment, block, plot, control, date, before, measure, out, plots, force
    )
    table = tables.trial_table(found.results, tables.measure_name(opened.scale, found.measure))
    step = _next(found.checks_needed, [found.design["treatment"], found.design["date"]])
    return Report(found, [*tables.as_lines(table), *found.notes, *_wrote(out, plots)], step)


def scout(
    by: Annotated[str | None, Option(metavar="COLUMNS", help="What names a block.")] = None,
    grade: Annotated[str | None, Option(help="A photo counts from this grade on.")] = None,
    percent: Annotated[float | None, Option(help="The threshold; 30 at first.")] = None,
    out: Out = None,
    force: Force = False,
) -> Report:
    """Say which blocks are over a threshold on their latest date. The rule is remembered.

    Example: workbench scout --by block --grade 2 --percent 30
    """
    found = workbench.scout(project(), by, grade, percent, out, force)
    lines = [f"The threshold is {found.rule}.", *tables.as_lines(tables.scouting_table(found))]
    grades = sum(one.more_grades for one in found.blocks if not one.more_photos)
    step = tables.scout_command(grades) if grades else REPORT
    return Report(found, [*lines, *found.notes, *_wrote(out)], step)


def _wrote(*paths: Path | None) -> list[str]:
    return [f"Wrote {path}." for path in paths if path]


def _next(checks: int, by: Sequence[str]) -> str:
    return tables.pick_command(checks, by) if checks else REPORT


COMMANDS = [summary, trial, scout]
