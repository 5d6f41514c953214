"""Tells a command's own unedited table from any other file, where no project remembers it."""

import os

from .bundle import checksum


def _receipt(path: str, command: str) -> str:
    folder, name = os.path.split(os.path.realpath(path))
    return os.path.join(folder, f".{name}.{command}")


def may_replace(path: str, command: str) -> bool:
    if not os.path.isfile(path):
        return not os.path.exists(path)
    if not os.path.getsize(path):
        return True
    if not os.path.isfile(_receipt(path, command)):
        return False
    with open(_receipt(path, command), "rb") as file:
        return file.read() == checksum(path).encode()


def write_receipt(path: str, command: str) -> None:
    """Leaves the table's checksum in a hidden file beside it."""
    with open(_receipt(path, command), "wb") as file:
        file.write(checksum(path).encode())
