"""Features and patches on disk, one database per branch. Deleting it only costs time."""

import json
import sqlite3
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import numpy as np

from active_learning.arrays import Floats
from workbench.features.spec import Layout

Table = Literal["features", "maps"]
LAYOUT = "layout"
PASSING = tuple(
    f"SQLITE_{name}" for name in ("BUSY", "LOCKED", "FULL", "IOERR", "READONLY", "CANTOPEN")
)
"""Errors that are no sign of damage."""
AMONG = "key IN (SELECT value FROM json_each(?))"
KNOWN = f"SELECT key FROM features WHERE {AMONG}"


class BranchCache:
    """Whatever is damaged counts as missing, so that it is computed again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db = sqlite3.connect(path, timeout=120)
        self._layout: bytes | None = None

    def _prepare(self) -> None:
        self._db.executescript(
            """PRAGMA page_size = 16384; PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, crc INTEGER, value BLOB);
            CREATE TABLE IF NOT EXISTS maps (key TEXT PRIMARY KEY, crc INTEGER, value BLOB);
            CREATE TABLE IF NOT EXISTS exact (key TEXT PRIMARY KEY);"""
        )

    def _run(self, work: Callable[[], Any]) -> Any:
        """In one transaction. A damaged file is replaced by an empty one, where it runs again."""
        try:
            self._prepare()
            with self._db:
                return work()
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "").startswith(PASSING):
                raise
            self._db.close()
            self._path.unlink(missing_ok=True)
        self._db = sqlite3.connect(self._path, timeout=120)
        self._prepare()
        with self._db:
            return work()

    def _query(self, query: str, keys: Sequence[str]) -> list[Any]:
        return list(self._run(lambda: self._db.execute(query, [json.dumps(keys)]).fetchall()))

    def lacking(self, keys: Sequence[str], exact: bool = False) -> set[str]:
        """With `exact`, features that were computed in bfloat16 count as lacking too."""
        self._layout = self.read("features", [LAYOUT]).get(LAYOUT)
        query = f"{KNOWN} AND key IN exact" if exact else KNOWN
        known = self._query(query, keys) if self._layout else []
        return set(keys) - {key for (key,) in known}

    @property
    def layout(self) -> Layout:
        """Known once `lacking` has found anything."""
        return Layout(**json.loads(self._layout or ""))

    def read(self, table: Table, keys: Sequence[str]) -> dict[str, bytes]:
        """By key: features in half precision, and maps as `patches.packed` writes them."""
        # By rowid, the file is read from front to back.
        places = f"rowid IN (SELECT rowid FROM {table} WHERE {AMONG})"
        query = f"SELECT key, crc, CAST(value AS BLOB) FROM {table} WHERE {places}"
        rows = self._query(query, keys)
        found = {key: value for key, crc, value in rows if _checksum(key, value) == crc}
        absent = [key for key in keys if key not in found]
        if self._query(KNOWN, absent):
            self._query(f"DELETE FROM features WHERE {AMONG}", absent)
        return found

    def store(
        self,
        layout: Layout,
        keys: Sequence[str],
        features: Floats,
        maps: Floats,
        exact: bool = False,
    ) -> None:
        self._layout = described = json.dumps(asdict(layout)).encode()

        def write_all() -> None:
            self._write("features", [LAYOUT], [described])
            self._write("features", keys, [row.astype(np.float16).tobytes() for row in features])
            self._write("maps", keys, [row.tobytes() for row in maps])
            change = "REPLACE INTO exact VALUES (?)" if exact else "DELETE FROM exact WHERE key = ?"
            self._db.executemany(change, [(key,) for key in keys])

        self._run(write_all)

    def write(self, values: Mapping[str, bytes]) -> None:
        """For a cache of other values than a branch's."""
        self._run(lambda: self._write("features", list(values), list(values.values())))

    def _write(self, table: Table, keys: Sequence[str], values: Sequence[bytes]) -> None:
        rows = [(k, _checksum(k, value), value) for k, value in zip(keys, values, strict=True)]
        self._db.executemany(f"REPLACE INTO {table} VALUES (?, ?, ?)", rows)


def _checksum(key: object, value: bytes | None) -> int:
    return zlib.crc32(value or b"", zlib.crc32(str(key).encode()))
