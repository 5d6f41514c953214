"""How commands report: lines for people, or one JSON document."""

import dataclasses
import functools
import inspect
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import workbench
from workbench.support.errors import listed

Force = Annotated[bool, typer.Option("--force", help="Replace files that are in the way.")]


@dataclasses.dataclass
class Options:
    folder: Path = Path()
    as_json: bool = False


@dataclasses.dataclass
class Report:
    result: Any
    lines: list[str]
    next: str | None = None
    """The sensible next command; by default, the one that `status` names."""
    exit_code: int = 0


options = Options()


def project() -> workbench.Project:
    return workbench.Project(options.folder)


def register(app: typer.Typer, commands: Iterable[Any]) -> None:
    """A command's docstring is its help, and the docstring's last paragraph its example."""
    for command in commands:
        summary, example = inspect.cleandoc(command.__doc__ or "").rsplit("\n\n", 1)
        name = command.__name__.rstrip("_")
        app.command(name, help=summary, epilog=example)(_reporting(command))


def _reporting(command: Callable[..., Report | None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        with redirect_stdout(sys.stderr):  # Some libraries print.
            report = command(**arguments)
        if report is None:
            return
        step = report.next or workbench.status(project()).next
        if options.folder != Path():
            step = step.replace("workbench", f"workbench -C {shlex.quote(str(options.folder))}", 1)
        emit(report.result, [*filter(None, report.lines), f"Next: {step}"])
        raise typer.Exit(report.exit_code)

    return run


def emit(result: Any, lines: Sequence[str]) -> None:
    if os.environ.get("RANK", "0") != "0":
        return  # Of several processes that train together, the first one speaks.
    text = json.dumps(result, default=dataclasses.asdict) if options.as_json else "\n".join(lines)
    if text:
        print(text, flush=True)


def reasons(title: str, by_file: dict[str, str], limit: int | None = None) -> str:
    lines = [f"{path}: {why}" for path, why in by_file.items()]
    return f"{title} ({len(lines)}):{listed(lines, limit)}" if lines else ""
