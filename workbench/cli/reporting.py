"""Commands that show results."""

import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

import workbench
from workbench.cli.output import Force, Report, emit, project
from workbench.support.errors import WorkbenchError


def report(
    out: Annotated[Path | None, Option(help="By default, reports/report.html.")] = None,
    force: Force = False,
) -> Report:
    """Write one self-contained HTML report, with its methods and its data.

    Example: workbench report --out season.html
    """
    path = workbench.report(project(), out, force)
    return Report({"file": str(path)}, [f"Wrote {path}."])


def dashboard(
    port: Annotated[int | None, Option(min=1, max=65535, help="By default, 8501.")] = None,
) -> None:
    """Serve the dashboard alone, without Label Studio, until Ctrl-C.

    Example: workbench -C season dashboard
    """
    from workbench.commands.dashboard_server import dashboard_server

    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: sys.exit(0))  # Unwinds, which stops the server.
    with dashboard_server(project(), port) as (address, process):
        with redirect_stdout(sys.__stdout__):
            emit({"dashboard": address}, [f"Next: open {address} in a browser. Ctrl-C stops it."])
        process.wait()
    raise WorkbenchError("The dashboard stopped. See the project's logs/dashboard.log.")


COMMANDS = [report, dashboard]
