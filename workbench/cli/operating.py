"""Commands that keep the loop turning."""

import signal
import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

import workbench
from workbench.cli.labelling import Token, Url
from workbench.cli.output import Report, emit, project

INCOMPLETE = 3


def run(
    heavy: Annotated[bool, Option("--heavy", help="Fine-tune first.")] = False,
    url: Url = None,
    token: Token = None,
) -> Report:
    """One unattended pass: new photos, sync, train, export if promoted, refill the queue.

    Exits with 0 when done or idle, 3 when a step failed, and 4 when another pass is running.

    Example: workbench -C season run
    """
    done = workbench.run(project(), heavy, url, token)
    lines = [*done.done, *(f"Failed: {why}" for why in done.failed)] or ["Nothing has changed."]
    step = "workbench run" if done.failed else "workbench status"
    return Report(done, lines, step, INCOMPLETE if done.failed else 0)


def history() -> Report:
    """List the unattended passes.

    Example: workbench history
    """
    found = workbench.passes(project())
    lines = [
        f"{one.at[:19]}  x{one.count:<4} {' '.join([*one.done, *one.failed]) or 'Nothing changed.'}"
        for one in found
    ]
    return Report({"passes": found}, lines or ["There are none yet."])


def up(
    url: Url = None,
    token: Token = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="Label Studio's port.")] = None,
    dashboard_port: Annotated[int | None, Option(min=1, max=65535, help="The dashboard's.")] = None,
    dashboard: Annotated[bool, Option(help="Start the dashboard.")] = True,
    schedule: Annotated[bool, Option(help="Run passes: train and refill the queue.")] = True,
    share: Annotated[bool, Option("--share", help="Serve raters on the local network.")] = False,
) -> None:
    """Run Label Studio, the dashboard and scheduled passes, until Ctrl-C.

    Example: workbench -C season up
    """
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: sys.exit(0))  # Unwinds, which stops the services.
    with workbench.up(
        project(), url, token, port, dashboard_port, dashboard, schedule, share
    ) as running:
        where = running.addresses
        lines = [f"Label Studio  {where.studio}"]
        if where.password:
            lines += [f"  email       {where.username}", f"  password    {where.password}"]
        lines += [f"  for {email}  {page}" for email, page in where.raters.items()]
        if where.other_hosts:
            lines.append(
                f"  On its other networks this computer is {', '.join(where.other_hosts)}."
            )
        if where.dashboard:
            lines.append(f"Dashboard     {where.dashboard}")
        if len(where.raters) < 2:
            lines.append("Two or more raters need a queue each: `workbench raters EMAIL...`.")
        lines.append(
            "Next: log in and grade. Ctrl-C fetches the last answers and stops everything."
        )
        with redirect_stdout(sys.__stdout__):
            emit(where, lines)
        running.wait()


def doctor(url: Url = None, token: Token = None) -> Report:
    """Find what is misconfigured. Exits with 1 if anything is.

    Example: workbench doctor
    """
    checks = workbench.doctor(project(), url, token)
    lines = [
        f"{'ok     ' if one.passed else 'PROBLEM'}  {one.name}: {one.finding}" for one in checks
    ]
    if all(one.passed for one in checks):
        return Report({"checks": checks}, lines)
    return Report({"checks": checks}, lines, "workbench doctor, once that is mended", 1)


COMMANDS = [run, history, up, doctor]
