"""`labels`: tables in and out."""

from pathlib import Path
from typing import Annotated

from typer import Option

import workbench
from workbench.cli.columns import Column, Sheet, named
from workbench.cli.output import Force, Report, project
from workbench.support.formatting import counted


def import_(
    file: Path,
    rater: Annotated[str | None, Option(help="Count the labels as this rater's votes.")] = None,
    skip_unmatched: Annotated[
        bool, Option("--skip-unmatched", help="Pass over rows that name no photo.")
    ] = False,
    field: Annotated[bool, Option("--field", help="Field scores: group, date, label.")] = False,
    random_sample: Annotated[
        bool, Option("--random-sample", help="These photos were drawn at random from all.")
    ] = False,
    file_column: Column = None,
    label_column: Column = None,
    rater_column: Column = None,
    group_column: Column = None,
    date_column: Column = None,
    site_column: Column = None,
    sheet: Sheet = None,
    mask_value: Annotated[int | None, Option(help="The damage's value in the masks.")] = None,
) -> Report:
    """Import grades (file, label) or marks (file, x, y) from a table, or annotations.

    Example: workbench labels import grades.xlsx --rater ana
    """
    columns = named(
        file=file_column,
        label=label_column,
        rater=rater_column,
        group=group_column,
        date=date_column,
        site=site_column,
    )
    done = workbench.import_labels(
        project(), file, rater, skip_unmatched, field, random_sample, columns, sheet, mask_value
    )
    summary = f"Imported {counted(done.imported, 'answer')}"
    if done.marked:
        summary += f", with marks on {counted(done.marked, 'photo')}"
    summary += f"; {done.unchanged} known already. Overruled {counted(done.overruled, 'label')}."
    if done.overruled:
        summary += " `workbench labels undo` takes this back."
    return Report(done, [*done.read, summary, *done.notes])


def undo() -> Report:
    """Withdraw the last import. What it overruled counts again, and the log keeps both.

    Example: workbench labels undo
    """
    done = workbench.undo_import(project())
    what = f"{counted(done.answers, 'answer')} from {done.source}, imported on {done.at[:10]}"
    return Report(done, [f"Withdrew {what}."])


def export(
    file: Path,
    history: Annotated[bool, Option("--history", help="Every answer ever given.")] = False,
    every_photo: Annotated[
        bool, Option("--all", help="Every photo, with your columns and the model's grades.")
    ] = False,
    marks: Annotated[bool, Option("--marks", help="The marked spots: file, x, y.")] = False,
    force: Force = False,
) -> Report:
    """Write the labels as CSV, TSV or Excel.

    Example: workbench labels export grades.csv
    """
    rows = workbench.export_labels(project(), file, history, every_photo, marks, force)
    return Report({"file": str(file), "rows": rows}, [f"Wrote {counted(rows, 'row')} to {file}."])


COMMANDS = [import_, undo, export]
