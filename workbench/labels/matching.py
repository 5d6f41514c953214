"""Matches the file names in a table to the project's photos."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from workbench.labels.tables import Row
from workbench.project.folder import Project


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
        self._by_ending = defaultdict(list)
        self._folders: set[str] = set()
        for path in self._ids:
            *folders, name = _parts(os.path.join(project.folder, path))
            self._folders.update(folders[-1:])
            for last in {name, os.path.splitext(name)[0]}:
                for start in range(len(folders) + 1):
                    self._by_ending[(*folders[start:], last)].append(path)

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
            if paths := self._by_ending.get(parts[start:]):
                return paths, start
            if start == len(parts) - 2 and parts[start] in self._folders:
                break  # It names one of our folders, and that folder has no such file.
        return [], 0
