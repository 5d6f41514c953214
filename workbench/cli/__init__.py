"""The command line: a thin layer over the public API."""

import io
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli import (
    deploying,
    labelling,
    labels,
    modelling,
    operating,
    picking,
    reporting,
    seasons,
    starting,
    studying,
    summaries,
)
from workbench.cli.output import emit, options, register
from workbench.support.errors import Busy, WorkbenchError

FAILED, BUSY = 1, 4

app = typer.Typer(
    help="From unlabelled crop photos to a pest-severity model, with few expert labels.",
    epilog="Any command takes --json, and then prints one JSON document and nothing else.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
labels_app = typer.Typer(
    help="Import or export labels.",
    epilog="Example: workbench labels import grades.csv",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for group in (
    seasons,
    starting,
    picking,
    labelling,
    modelling,
    summaries,
    deploying,
    studying,
    operating,
    reporting,
):
    register(app, group.COMMANDS)
register(labels_app, labels.COMMANDS)
app.add_typer(labels_app, name="labels")


@app.callback()
def choose_project(
    folder: Annotated[Path, typer.Option("-C", metavar="DIR", help="The project.")] = Path(),
) -> None:
    options.folder = folder


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Cron may give us an ASCII locale.
    options.as_json = "--json" in arguments
    try:
        app([word for word in arguments if word != "--json"], prog_name="workbench")
    except (WorkbenchError, OSError, sqlite3.Error) as error:
        message = str(error)
        if isinstance(error, sqlite3.Error):
            message = f"The project's database: {error}. Check the disk's space and permissions."
        with suppress(BrokenPipeError):
            emit({"error": message}, [])
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(BUSY if isinstance(error, Busy) else FAILED)
