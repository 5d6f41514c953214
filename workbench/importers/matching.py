"""Matches the file names in a table to the project's photos."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from workbench.importers.tables import Row
from workbench.store.photo_files import Folders, file_size, photo_ids, photo_of_file, sources
from workbench.store.project import Project

ROOTED = re.compile(r"[/\\~]|[A-Za-z][A-Za-z0-9]*:[/\\]")
"""The start of a full path or an address, on any system."""


class Match(NamedTuple):
    row: Row
    path: str
    photo_id: str


def _parts(name: str) -> tuple[str, ...]:
    name = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
    return tuple(part for part in name.split("/") if part not in ("", ".", ".."))


class FileNames:
    """Ignores case, slashes, a missing extension and missing folders, where one photo fits.

    A folder that contradicts is no match. Only a full path, which may be another computer's, can
    differ above the folder that was added.
    """

    def __init__(
        self, project: Project, arriving: Iterable[str] = (), adding: Collection[str] = ()
    ) -> None:
        """Files that are `arriving` in the folders that one is `adding` stand for themselves."""
        self._project, self._adding = project, adding
        self._ids = {path: path for path in arriving} | photo_of_file(project)

    @cached_property
    def ids(self) -> set[str]:
        return photo_ids(self._project)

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
    def _sources(self) -> set[tuple[str, ...]]:
        known = [*sources(self._project), *self._adding]
        return {_parts(os.path.join(self._project.folder, path)) for path in known}

    def knows(self, name: str, beside: Path) -> bool:
        return name in self.ids or bool(self._paths(name, beside)[0])

    def match(
        self, rows: Iterable[Row], beside: Path, prefer: Sequence[str] = ()
    ) -> tuple[list[Match], list[str]]:
        """The matched rows, and what is wrong with each of the others. A photo's id names it too.

        If only the folders to `prefer` tell some names apart, the table is about those folders.
        """
        found = [(row, *self._paths(row.cells["file"], beside)) for row in rows]
        folders = Folders(self._project, prefer)
        if folders and any(self._needs(paths, folders) for _, paths, _ in found):
            found = [
                (row, self._preferred(paths, folders, row.cells["file"]), spare)
                for row, paths, spare in found
            ]
        best: dict[str, int] = {}
        for _, paths, spare in found:
            for path in paths:
                best[path] = min(best.get(path, spare), spare)
        claims = defaultdict(set)
        for row, paths, spare in found:
            if paths and spare and spare == best[paths[0]]:
                claims[paths[0]].add(_parts(row.cells["file"]))
        matched, problems = [], []
        for row, paths, spare in found:
            name = row.cells["file"]
            if not paths and name in self.ids:
                matched.append(Match(row, name, name))
            # Rows for C:/a/day/1.jpg and C:/b/day/1.jpg must not both fall on the same day/1.jpg.
            elif not paths or spare > best[paths[0]] or len(claims[paths[0]]) > 1:
                problems.append(f"row {row.place}: {name!r} is not a photo of this project")
            elif len(photos := {self._ids[path]: path for path in paths}) > 1:
                one, other, *_ = photos.values()
                problems.append(
                    f"row {row.place}: {name!r} could be {one} or {other}; add its folder"
                )
            else:
                matched.append(Match(row, paths[0], self._ids[paths[0]]))
        return matched, problems

    def _needs(self, paths: list[str], folders: Folders) -> bool:
        several = len({self._ids[path] for path in paths}) > 1
        return several and 0 < sum(path in folders for path in paths) < len(paths)

    @staticmethod
    def _preferred(paths: list[str], folders: Folders, name: str) -> list[str]:
        inside = [path for path in paths if path in folders]
        return inside if inside or len(_parts(name)) == 1 else paths

    def _paths(self, name: str, beside: Path) -> tuple[list[str], int]:
        """The files that a name may mean, and how many of its leading folders went unused."""
        literal = os.path.join(beside, name)
        if (exact := self._project.stored_path(literal)) in self._ids:
            return [exact], 0
        if not (parts := _parts(name)):
            return [], 0
        named, folders = self._by_name.get(parts[-1], []), parts[:-1]
        if os.path.isfile(literal):
            # It names a file that was not added, which can only stand for a copy of itself.
            size = os.path.getsize(literal)
            return [path for path, _ in named if self._is_copy(path, size, literal)], 0
        shared = {path: _shared_end(at, folders) for path, at in named}
        if paths := [path for path, count in shared.items() if count == len(folders)]:
            return paths, 0
        if not ROOTED.match(name):
            return [], 0
        paths = [path for path, at in named if shared[path] >= self._depth(at)]
        most = max((shared[path] for path in paths), default=0)
        return [path for path in paths if shared[path] == most], len(folders) - most

    def _is_copy(self, path: str, size: int, literal: str) -> bool:
        ours = self._project.folder / path
        if ours.is_file():
            return filecmp.cmp(ours, literal, shallow=False)
        return file_size(self._project, path) == size

    def _depth(self, folders: tuple[str, ...]) -> int:
        """How many of a file's folders there are from the one that was added, and at least one."""
        ends = (end for end in range(len(folders) + 1) if folders[:end] in self._sources)
        return len(folders) - next(ends, len(folders)) + 1


def _shared_end(one: Sequence[str], other: Sequence[str]) -> int:
    count = 0
    while count < min(len(one), len(other)) and one[-1 - count] == other[-1 - count]:
        count += 1
    return count
