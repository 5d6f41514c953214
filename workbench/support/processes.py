"""Child processes that live for as long as a `with` block does."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from workbench.support.errors import WorkbenchError

LOOPBACK = "127.0.0.1"
START_SECONDS = 600
# Our end of the pipe closes when we die, whatever the cause.
WATCHDOG = 'exec 3<&0; (read -r _ <&3; kill 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
Process = subprocess.Popen[bytes]


def free_port(wanted: int | None, usual: int) -> int:
    """The wanted port or, if none is, the usual one or else any that is free."""
    for port in [wanted] if wanted else [usual, 0]:
        with suppress(OSError), socket.create_server((LOOPBACK, port)) as probe:
            return int(probe.getsockname()[1])
    raise WorkbenchError(f"Port {wanted} is in use. Choose another.")


@contextmanager
def child(command: Sequence[str], **options: Any) -> Iterator[Process]:
    """Its own children end with it, and all of them end even if this process is killed."""
    watched = ["sh", "-c", WATCHDOG, "sh", *command]
    process = subprocess.Popen(watched, stdin=subprocess.PIPE, process_group=0, **options)
    try:
        yield process
    finally:
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, ending)
                process.wait(10)


@contextmanager
def service(
    name: str, command: Sequence[str], variables: Mapping[str, str], health: str, log: Path
) -> Iterator[Process]:
    """A server, once it answers at `health`."""
    env = {**os.environ, **variables}
    with (
        log.open("ab") as output,
        child(command, env=env, cwd=log.parent, stdout=output, stderr=output) as process,
    ):
        deadline = time.monotonic() + START_SECONDS
        while not healthy(health):
            if process.poll() is not None or time.monotonic() > deadline:
                raise WorkbenchError(f"{name} did not start. Its log is {log}.")
            time.sleep(0.3)
        yield process


def healthy(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.HTTPError:
        return False
