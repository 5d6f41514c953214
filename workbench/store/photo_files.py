"""The folders that were added, the files in them, and which photo each file holds."""

import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from workbench.store.project import Project


class File(NamedTuple):
    path: str
    size: int
    modified: int


class Held(NamedTuple):
    """What a file held when it was last read."""

    file: File
    photo_id: str
    taken: float | None
    thumbnail: bytes | None


def sources(project: Project) -> dict[str, bool]:
    """Each path given to `add`, and whether its folders' names are labels."""
    rows = project.db.execute("SELECT path, labels_from_folders FROM sources")
    return {path: bool(flag) for path, flag in rows}


def set_sources(project: Project, given: Mapping[str, bool]) -> None:
    with project.transaction():
        project.db.executemany("REPLACE INTO sources VALUES (?, ?)", given.items())


class Folders:
    """Some stored paths, and which files lie below them. A file counts as below itself."""

    def __init__(self, project: Project, paths: Iterable[str]) -> None:
        self._root = str(project.folder)
        self._paths = {os.path.normpath(os.path.join(self._root, path)) for path in paths}

    def __bool__(self) -> bool:
        return bool(self._paths)

    def __contains__(self, path: str) -> bool:
        return self.outermost(path) is not None

    def outermost(self, path: str) -> str | None:
        """The full path of the highest of them that holds `path`."""
        found, here, below = None, os.path.join(self._root, path), ""
        while here != below:
            found = here if here in self._paths else found
            here, below = os.path.dirname(here), here
        return found


def photo_ids(project: Project, with_removed: bool = True) -> set[str]:
    query = "SELECT id FROM photos WHERE ? OR NOT removed"
    return {key for (key,) in project.db.execute(query, [with_removed])}


def photo_of_file(project: Project) -> dict[str, str]:
    query = "SELECT path, photo_id FROM files WHERE photo_id IS NOT NULL"
    return dict(project.db.execute(query).fetchall())


def file_size(project: Project, path: str) -> int | None:
    row = project.db.execute("SELECT size FROM files WHERE path = ?", [path]).fetchone()
    return row["size"] if row else None


def files_read(project: Project, only_fully: bool) -> set[File]:
    """Unreadable files were not read fully, nor were those from before format 3."""
    rows = project.db.execute(
        "SELECT path, size, modified FROM files LEFT JOIN photos ON id = photo_id"
        " WHERE NOT ? OR (problem IS NULL AND thumbnail IS NOT NULL)",
        [only_fully],
    )
    return {File(*row) for row in rows}


def file_problems(project: Project) -> dict[str, str]:
    query = "SELECT path, problem FROM files WHERE problem IS NOT NULL"
    return dict(project.db.execute(query).fetchall())


def held_by(project: Project, path: str) -> Held | None:
    row = project.db.execute(
        "SELECT size, modified, id, taken, thumbnail FROM files JOIN photos ON id = photo_id"
        " WHERE path = ?",
        [path],
    ).fetchone()
    return Held(File(path, row[0], row[1]), *row[2:]) if row else None


def photo_with_hash(project: Project, digest: str) -> str | None:
    row = project.db.execute(
        "SELECT id FROM photos WHERE id = ?1"
        " UNION ALL SELECT photo_id FROM aliases WHERE hash = ?1",
        [digest],
    ).fetchone()
    return row[0] if row else None


def store_files(project: Project, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row has a file's columns and, if it could be read, its photo's."""
    photos = [row for row in rows if row["id"]]
    with project.transaction():
        if photos:
            project.remember("regroup", True)
        project.db.executemany(
            "INSERT INTO photos (id, orientation, taken, camera, sharpness, brightness, thumbnail)"
            " VALUES (:id, :orientation, :taken, :camera, :sharpness, :brightness, :thumbnail)"
            " ON CONFLICT (id) DO UPDATE SET orientation = :orientation,"
            " taken = coalesce(taken, :taken), camera = coalesce(camera, :camera),"
            " thumbnail = coalesce(thumbnail, :thumbnail)",
            [{**row, "thumbnail": bytes.fromhex(row["thumbnail"])} for row in photos],
        )
        project.db.executemany(
            "INSERT OR IGNORE INTO aliases SELECT :hash, :id WHERE :hash != :id", photos
        )
        project.db.executemany(
            "INSERT OR IGNORE INTO overwritten (photo_id, path)"
            " SELECT photo_id, path FROM files WHERE path = :path AND photo_id != :id",
            photos,
        )
        # A failure may be passing, such as a dropped network drive, so keep the photo.
        project.db.executemany(
            "INSERT INTO files VALUES (:path, :size, :modified, :id, :problem)"
            " ON CONFLICT (path) DO UPDATE SET size = :size, modified = :modified,"
            " problem = :problem, photo_id = coalesce(:id, photo_id)",
            rows,
        )


def files_of_photos_with_copies(project: Project) -> dict[str, list[str]]:
    rows = project.db.execute(
        "SELECT photo_id, json_group_array(path) FROM files WHERE photo_id IS NOT NULL"
        " GROUP BY photo_id HAVING count(*) > 1"
    )
    return {photo_id: json.loads(paths) for photo_id, paths in rows}


def forget_files(project: Project, paths: Iterable[str]) -> None:
    with project.transaction():
        project.db.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in paths])


def retire_overwritten(project: Project) -> dict[str, str]:
    """Removes the photos that no file holds any longer, and brings back those that turned up.

    Returns the last path of each photo that it removed.
    """
    query = (
        "SELECT o.photo_id, o.path, retired, removed,"
        " EXISTS (SELECT 1 FROM files WHERE photo_id = o.photo_id)"
        " FROM overwritten AS o JOIN photos ON id = o.photo_id"
    )
    gone = {}
    with project.transaction():
        for key, path, retired, removed, has_file in project.db.execute(query).fetchall():
            if has_file:
                project.db.execute("DELETE FROM overwritten WHERE photo_id = ?", [key])
                if retired:
                    set_removed(project, [key], False)
            elif not removed:
                project.db.execute("UPDATE overwritten SET retired = 1 WHERE photo_id = ?", [key])
                set_removed(project, [key], True)
                gone[key] = path
    return gone


def last_paths(project: Project) -> dict[str, str]:
    """Of photos whose file was overwritten."""
    return dict(project.db.execute("SELECT photo_id, path FROM overwritten").fetchall())


def removed_files(project: Project) -> set[str]:
    return {path for (path,) in project.db.execute("SELECT path FROM removed_files")}


def set_files_removed(project: Project, paths: Iterable[str], removed: bool) -> None:
    remove, restore = (
        "REPLACE INTO removed_files VALUES (?)",
        "DELETE FROM removed_files WHERE path = ?",
    )
    project.db.executemany(remove if removed else restore, [(path,) for path in paths])


def set_removed(project: Project, ids: Collection[str], removed: bool) -> None:
    """Removed photos also leave the raters' queues."""
    rows = [(removed, key) for key in ids]
    with project.transaction():
        project.db.executemany("UPDATE photos SET removed = ? WHERE id = ?", rows)
        project.db.executemany("UPDATE picks SET dropped = ? WHERE photo_id = ?", rows)
        project.db.executemany("UPDATE reviews SET dropped = ? WHERE photo_id = ?", rows)
