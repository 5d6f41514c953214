"""`labels`: tables in and out."""

from pathlib import Path
from typing import Annotated

from typer import Option

import workbench
from workbench.cli.output import Report, project


def import_(
    file: Path,
    rater: Annotated[str | None, Option(help="Who gave the labels.")] = None,
    skip_unmatched: Annotated[
        bool, Option("--skip-unmatched", help="Pass over rows that name no photo.")
    ] = False,
    field: Annotated[bool, Option("--field", help="Field scores: group, date, label.")] = False,
) -> Report:
    """Import a CSV, TSV or Excel table with file and label, or Label Studio's JSON.

    Example: workbench labels import grades.xlsx --rater ana
    """
    done = workbench.import_labels(project(), file, rater, skip_unmatched, field)
    summary = f"Imported {done.imported} labels; {done.unchanged} were known already."
    return Report(done, [summary, *done.notes])


def export(
    file: Path,
    history: Annotated[bool, Option("--history", help="Every answer ever given.")] = False,
) -> Report:
    """Write the labels as CSV.

    Example: workbench labels export grades.csv
    """
    rows = workbench.export_labels(project(), file, history)
    return Report({"file": str(file), "rows": rows}, [f"Wrote {rows} rows to {file}."])


COMMANDS = [import_, export]
