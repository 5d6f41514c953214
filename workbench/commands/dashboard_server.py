"""Serves the dashboard on loopback, without Streamlit's telemetry."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.store.project import Project
from workbench.support.processes import LOOPBACK, Process, free_port, service

USUAL_PORT = 8501
OPTIONS = [
    f"--server.address={LOOPBACK}",
    "--server.headless=true",
    "--server.fileWatcherType=none",
    "--browser.gatherUsageStats=false",
    "--client.toolbarMode=minimal",
]


@contextmanager
def dashboard_server(project: Project, port: int | None = None) -> Iterator[tuple[str, Process]]:
    port = free_port(port, USUAL_PORT)
    address, script = (
        f"http://{LOOPBACK}:{port}",
        str(Path(__file__).parent.parent / "dashboard" / "app.py"),
    )
    command = [sys.executable, "-m", "streamlit", "run", script, f"--server.port={port}", *OPTIONS]
    variables = {"WORKBENCH_PROJECT": str(project.folder)}
    log = project.subfolder("logs") / "dashboard.log"
    with service("The dashboard", command, variables, f"{address}/_stcore/health", log) as process:
        yield address, process
