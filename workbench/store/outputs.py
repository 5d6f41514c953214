"""Files that commands write where the user says.

A command replaces only its own earlier, unedited output, which it knows by its hash. Anything else
needs `force`, and no project's files or photos are ever replaced.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from workbench.store.project import DATABASE_FILE, SETTINGS_FILE, Project
from workbench.support.errors import WorkbenchError
from workbench.support.files import partial_path, synced_file
from workbench.support.spreadsheets import TABLE_SUFFIXES, write_rows

OWN_FILES = (SETTINGS_FILE, "secrets.json", ".env")
OWN_FOLDERS = (".locks", "cache", "label-studio", "logs", "models")


def check_output(
    project: Project | None,
    path: str | Path,
    kind: str,
    force: bool = False,
    suffixes: Sequence[str] | None = None,
) -> None:
    """Raises if `path` may not be written. `kind` is the command, such as "labels export".

    `suffixes` are the endings that fit the format; for `write_table`, pass `TABLE_SUFFIXES`.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise WorkbenchError(f"{path} is a folder or a device. Name a file.")
    if _belongs_to_a_project(target):
        raise WorkbenchError(f"{path} is one of a project's own files. Name another.")
    if project and target.exists() and _is_photo(project, path):
        raise WorkbenchError(f"{path} is one of the project's photos. Name another file.")
    if suffixes is not None and _ending(path) not in suffixes:
        endings = " or ".join(suffix for suffix in suffixes if suffix)
        raise WorkbenchError(f"`{kind}` writes {endings} files; got {path}. Change its ending.")
    if force or not target.exists() or not target.stat().st_size:
        return
    written = _written(project, target, kind) if project else []
    if not written or _digest(target) not in written:
        why = f"was changed after `{kind}` wrote it" if written else f"is not from `{kind}`"
        raise WorkbenchError(
            f"{path} exists and {why}. Name another file, or pass --force to replace it."
        )


@contextmanager
def output_file(
    project: Project | None,
    path: str | Path,
    kind: str,
    force: bool = False,
    suffixes: Sequence[str] | None = None,
    mode: int = 0o666,
) -> Iterator[BinaryIO]:
    """Writes whole or not at all. Without a project, no earlier output is remembered."""
    check_output(project, path, kind, force, suffixes)
    target = Path(os.path.realpath(path))
    with partial_path(target.parent) as partial:
        with synced_file(partial, mode) as file:
            yield file
        digest = _digest(partial)
        check_output(project, path, kind, force)  # Somebody may have saved there meanwhile.
        if project is None:
            partial.replace(target)
            return
        # Both hashes count until the file is in place, so that a kill leaves it replaceable.
        row = [_name(project, target), kind, digest]
        project.db.execute("INSERT OR IGNORE INTO outputs VALUES (?, ?, ?)", row)
        partial.replace(target)
        project.db.execute("DELETE FROM outputs WHERE path = ? AND (kind != ? OR hash != ?)", row)


def write_table(
    project: Project | None,
    path: str | Path,
    rows: Iterable[Sequence[object]],
    kind: str,
    force: bool = False,
) -> None:
    """The header and the rows as CSV, TSV or Excel, by the ending. Pass numbers as numbers."""
    with output_file(project, path, kind, force, TABLE_SUFFIXES) as file:
        write_rows(file, _ending(path), rows)


def _ending(path: str | Path) -> str:
    """Empty if it names no format, as in `season.2026-05-31`."""
    suffix = Path(path).suffix.lower()
    return suffix if re.fullmatch(r"\.\d?[a-z][a-z\d]{0,6}", suffix) else ""


def _belongs_to_a_project(target: Path) -> bool:
    for folder in target.parents:
        if (folder / SETTINGS_FILE).is_file():
            # Most laptops' disks ignore case.
            top, *below = (part.casefold() for part in target.relative_to(folder).parts)
            in_a_bundle = top == "exports" and len(below) > 1
            if top in (*OWN_FILES, *OWN_FOLDERS) or top.startswith(DATABASE_FILE) or in_a_bundle:
                return True
    return False


def _is_photo(project: Project, path: str | Path) -> bool:
    """Under any name, since links give a file several."""
    names = project.db.execute(
        "SELECT path FROM files WHERE path = ? OR size = ?",
        [_printable(project.stored_path(path)), os.path.getsize(path)],
    )
    files = [project.folder / name for (name,) in names]
    return any(file.exists() and file.samefile(path) for file in files)


def _written(project: Project, target: Path, kind: str) -> list[str]:
    query = "SELECT hash FROM outputs WHERE path = ? AND kind = ?"
    return [digest for (digest,) in project.db.execute(query, [_name(project, target), kind])]


def _name(project: Project, target: Path) -> str:
    return _printable(project.stored_path(target))


def _printable(path: str) -> str:
    """SQLite takes only valid text, which a file's name need not be."""
    return path.encode(errors="backslashreplace").decode()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
