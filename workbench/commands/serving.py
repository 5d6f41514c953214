"""`up`: Label Studio, the dashboard and scheduled passes."""

import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from workbench.commands.dashboard_server import dashboard_server
from workbench.commands.scheduler import cron_trigger
from workbench.label_studio.server import managed_server
from workbench.label_studio.syncing import sync
from workbench.store import access
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError
from workbench.support.processes import LOOPBACK, Process, child
from workbench.support.progress import say


@dataclass(frozen=True)
class Addresses:
    studio: str
    username: str
    password: str
    dashboard: str | None


@dataclass(frozen=True)
class Running:
    addresses: Addresses
    processes: dict[str, Process]

    def wait(self) -> None:
        """Returns never: Ctrl-C ends it, or the death of a service does."""
        while True:
            for name, process in self.processes.items():
                if process.poll() is not None:
                    raise WorkbenchError(
                        f"{name} stopped. See the project's logs/, and run `up` again."
                    )
            time.sleep(0.5)


@contextmanager
def up(
    project: Project,
    url: str | None = None,
    token: str | None = None,
    port: int | None = None,
    dashboard_port: int | None = None,
    dashboard: bool = True,
    schedule: bool = True,
    share: bool = False,
) -> Iterator[Running]:
    """Starts a Label Studio of its own unless the project uses an existing server.

    With `share`, that Label Studio serves the local network. The dashboard never does.
    """
    if schedule and project.settings.jobs.heavy:
        cron_trigger(project.settings.jobs.heavy)
    with project.lock("up", wait=False), ExitStack() as stack:
        processes: dict[str, Process] = {}
        current = access.stored(project, "current")
        if (url and url != "managed") or (not url and current and not current.password):
            server = access.resolve(project, url, token)
        else:
            server, processes["Label Studio"] = stack.enter_context(
                managed_server(project, port, share)
            )
            access.store(project, "current", server)
        try:
            page = sync(project, server.url, server.token).page
        except WorkbenchError as error:
            if access.stored(project, "current") != server:
                raise  # It has never worked, so the URL or the token is probably wrong.
            say(str(error))
            page = server.url
        if share and server.password:
            page = page.replace(LOOPBACK, socket.gethostname())
        address = None
        if dashboard:
            started = stack.enter_context(dashboard_server(project, dashboard_port))
            address, processes["The dashboard"] = started
        if schedule:
            command = [sys.executable, "-m", "workbench.commands.scheduler", str(project.folder)]
            processes["The scheduler"] = stack.enter_context(child(command, stdout=sys.__stderr__))
        yield Running(Addresses(page, server.username, server.password, address), processes)
