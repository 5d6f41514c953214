"""`up`: Label Studio, the dashboard and scheduled passes."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from workbench.commands.cron import cron_trigger
from workbench.commands.dashboard_server import dashboard_server
from workbench.label_studio.server import managed_server
from workbench.label_studio.syncing import sync
from workbench.store import access
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted
from workbench.support.processes import Process, child, network_addresses
from workbench.support.progress import say


@dataclass(frozen=True)
class Addresses:
    studio: str
    username: str
    password: str
    dashboard: str | None
    raters: dict[str, str]
    """Where each named rater grades."""
    other_hosts: list[str]
    """When shared, this computer's addresses on its other networks."""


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
        is_new = not url and not access.stored(project, "current")
        if is_new or url == "managed" or access.resolve(project, url, token).managed:
            started = stack.enter_context(managed_server(project, port, share))
            server, processes["Label Studio"] = started
            access.use(project, server)
            url = None
        server = access.resolve(project, url, token)
        try:
            synced = sync(project, url, token)
            page, pages = synced.page, synced.pages
        except WorkbenchError as error:
            if access.stored(project, "current") != server:
                raise  # It has never worked, so the URL or the token is probably wrong.
            say(str(error))
            page, pages = server.for_raters, {}
        stack.callback(_last_sync, project)  # After the passes have ended, before the server does.
        address = None
        if dashboard:
            shown = stack.enter_context(dashboard_server(project, dashboard_port))
            address, processes["The dashboard"] = shown
        if schedule:
            command = [sys.executable, "-m", "workbench.commands.scheduler", str(project.folder)]
            processes["The scheduler"] = stack.enter_context(child(command, stdout=sys.__stderr__))
        others = network_addresses()[1:] if server.shared_url else []
        where = Addresses(page, server.username, server.password, address, pages, others)
        yield Running(where, processes)


def _last_sync(project: Project) -> None:
    say("Fetching the last answers.")
    try:
        # The settings may have changed since `up` began.
        say(f"Fetched {counted(sync(Project(project.folder)).pulled, 'answer')}.")
    except WorkbenchError as error:
        say(f"The last answers are still in Label Studio. {error}")
