"""Commands that show results."""

from pathlib import Path
from typing import Annotated

from typer import Option

import workbench
from workbench.cli.output import Report, project


def report(
    out: Annotated[Path | None, Option(help="By default, reports/report.html.")] = None,
) -> Report:
    """Write one self-contained HTML report, with its methods and its data.

    Example: workbench report --out season.html
    """
    path = workbench.report(project(), out)
    return Report({"file": str(path)}, [f"Wrote {path}."])


COMMANDS = [report]
