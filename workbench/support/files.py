"""Writes files whole or not at all."""

import os
import re
import secrets
import shutil
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

PARTIAL = re.compile(r"\.workbench-(?P<host>[0-9a-f]{8})-(?P<pid>\d+)-[0-9a-f]{8}\.partial")
ABANDONED_AFTER = 24 * 3600
"""Seconds. Whether a process on another computer or in another container lives cannot be asked."""


@contextmanager
def partial_path(folder: Path) -> Iterator[Path]:
    """A free, hidden name for an unfinished file or folder, which is deleted afterwards.

    What killed commands left in the same folder is deleted first.
    """
    folder.mkdir(parents=True, exist_ok=True)
    host = f"{zlib.crc32(socket.gethostname().encode()):08x}"
    for name in os.listdir(folder):
        if found := PARTIAL.fullmatch(name):
            with suppress(OSError):  # It may be another user's, or have just been finished.
                _delete_if_abandoned(folder / name, found["host"] == host, int(found["pid"]))
    partial = folder / f".workbench-{host}-{os.getpid()}-{secrets.token_hex(4)}.partial"
    try:
        yield partial
    finally:
        _delete(partial)


def _delete_if_abandoned(partial: Path, from_here: bool, pid: int) -> None:
    import psutil  # Seldom needed, and `status` must start at once.

    old = time.time() - partial.stat().st_mtime > ABANDONED_AFTER
    if old or (from_here and not psutil.pid_exists(pid)):
        _delete(partial)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def synced_file(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A new file that is on the disk when the block ends."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def whole_file(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A kill or a full disk leaves the old file, never half of the new one."""
    with partial_path(path.parent) as partial:
        with synced_file(partial, mode) as file:
            yield file
        partial.replace(path)


def write_whole(path: Path, content: bytes, mode: int = 0o666) -> None:
    with whole_file(path, mode) as file:
        file.write(content)


def now() -> str:
    return datetime.now(UTC).isoformat()
