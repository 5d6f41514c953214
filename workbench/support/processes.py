"""Child processes that live for as long as a `with` block does."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

from workbench.support import watchdog
from workbench.support.errors import WorkbenchError

LOOPBACK = "127.0.0.1"
START_SECONDS = 600
APART: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
"""Keeps Ctrl-C from a child, which is ended in its turn. Windows heeds the second, and
other systems the first."""
VIRTUAL_NETWORKS = ("docker", "br-", "bridge", "veth", "virbr", "vmnet", "vbox", "tun", "utun")
Process = subprocess.Popen[bytes]


def free_port(wanted: int | None, usual: int) -> int:
    """The wanted port or, if none is, the usual one or else any that is free."""
    for port in [wanted] if wanted else [usual, 0]:
        with suppress(OSError), socket.create_server((LOOPBACK, port)) as probe:
            return int(probe.getsockname()[1])
    raise WorkbenchError(f"Port {wanted} is in use. Choose another.")


def network_addresses() -> list[str]:
    """This computer's addresses on local networks, the likeliest first.

    Its name is of no use, since other devices can seldom look it up.
    """
    is_up = {name: state.isup for name, state in psutil.net_if_stats().items()}
    found = [
        (name.lower().startswith(VIRTUAL_NETWORKS), one.address)
        for name, addresses in psutil.net_if_addrs().items()
        for one in addresses
        if is_up.get(name) and one.family == socket.AF_INET
        if not one.address.startswith(("127.", "169.254."))
    ]
    if not found:
        raise WorkbenchError("This computer is on no network. Connect it, or leave out --share.")
    return [address for _, address in sorted(found, key=lambda one: one[0])]


@contextmanager
def child(command: Sequence[str], **options: Any) -> Iterator[Process]:
    """Its own children end with it, and all of them end even if this process is killed."""
    guard = [sys.executable, "-P", watchdog.__file__]
    with (
        subprocess.Popen(guard, stdin=subprocess.PIPE, bufsize=0, **APART) as watching,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, **APART, **options) as process,
    ):
        assert watching.stdin
        started = psutil.Process(process.pid)
        try:
            watching.stdin.write(f"{process.pid}\n".encode())
            yield process
        finally:
            watchdog.end(started)
            watching.kill()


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
