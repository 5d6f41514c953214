"""Matches the file names in a table to the project's photos."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from workbench.importers.tables import Row
from workbench.store.project import Project


class Match(NamedTuple):
    row: Row
    path: str
    photo_id: str


def _parts(name: str) -> tuple[str, ...]:
    name = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
    return tuple(part for part in name.split("/") if part not in ("", ".", ".."))


class FileNames:
    """Ignores case, slashes, a missing extension and leading folders, where that is unambiguous."""

    def __init__(self, project: Project) -> None:
        self._project = project
        query = "SELECT path, photo_id FROM files WHERE photo_id IS NOT NULL"
        self._ids: dict[str, str] = dict(project.db.execute(query).fetchall())

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[str, tuple[str, ...]]]]:
        """Each file and its folders, by its name with and without the extension."""
        found = defaultdict(list)
        for path in self._ids:
            parts = _parts(os.path.join(self._project.folder, path))
            for name in {parts[-1], os.path.splitext(parts[-1])[0]}:
                found[name].append((path, parts[:-1]))
        return found

    @cached_property
    def _folders(self) -> set[str]:
        return {name for files in self._by_name.values() for _, at in files for name in at[-1:]}

    def match(self, rows: Iterable[Row], beside: Path) -> tuple[list[Match], list[str]]:
        """The matched rows, and what is wrong with each of the others."""
        found = [(row, *self._paths(row.cells["file"], beside)) for row in rows]
        best: dict[str, int] = defaultdict(int)
        for _, paths, spare in found:
            for path in paths:
                best[path] = min(best.get(path, spare), spare)
        claims = defaultdict(set)
        for row, paths, spare in found:
            if paths and spare and spare == best[paths[0]]:
                claims[paths[0]].add(_parts(row.cells["file"]))
        matched, problems = [], []
        for row, paths, spare in found:
            where = f"row {row.number}: {row.cells['file']!r}"
            # Rows for a/1.jpg and b/1.jpg must not both fall back on the same 1.jpg.
            if not paths or spare > best[paths[0]] or len(claims[paths[0]]) > 1:
                problems.append(f"{where} is not a photo of this project")
            elif len({self._ids[path] for path in paths}) > 1:
                problems.append(f"{where} could be {paths[0]} or {paths[1]}; add its folder")
            else:
                matched.append(Match(row, paths[0], self._ids[paths[0]]))
        return matched, problems

    def _paths(self, name: str, beside: Path) -> tuple[list[str], int]:
        """The files that a name may mean, and how many of its leading folders went unused."""
        if (exact := self._project.stored_path(beside / name)) in self._ids:
            return [exact], 0
        parts = _parts(name)
        for start in range(len(parts)):
            folders, named = parts[start:-1], self._by_name.get(parts[-1], [])
            if paths := [path for path, at in named if at[len(at) - len(folders) :] == folders]:
                return paths, start
            if start == len(parts) - 2 and parts[start] in self._folders:
                break  # It names one of our folders, and that folder has no such file.
        return [], 0
