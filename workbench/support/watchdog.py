"""Ends a process and its children when whoever started it is gone.

Run as a script, it reads the process's id from a pipe, and waits for that pipe to close, as it
does however the writer dies.
"""

import sys
import time
from contextlib import suppress

import psutil

GRACE_SECONDS = 10


def end(process: psutil.Process) -> None:
    """Asks first, and then kills what is left."""
    family = [process]
    with suppress(psutil.Error):
        family += process.children(recursive=True)
    for member in family:
        with suppress(psutil.Error):
            member.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    while any(map(is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.05)
    for member in family:
        with suppress(psutil.Error):
            member.kill()


def is_alive(process: psutil.Process) -> bool:
    """`psutil.wait_procs` would also wait on the dead that nobody has collected."""
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


if __name__ == "__main__":
    with suppress(psutil.Error, ValueError):
        watched = psutil.Process(int(sys.stdin.readline()))
        sys.stdin.read()
        end(watched)
