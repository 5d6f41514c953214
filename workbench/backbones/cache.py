"""Features and activations on disk, one database per branch. Deleting it only costs time."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from active_learning.arrays import Floats
from workbench.backbones.spec import Layout


class BranchCache:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._open()
        except sqlite3.OperationalError:
            raise  # Locked or out of space, which is not damage.
        except sqlite3.DatabaseError:
            self.reset()

    def _open(self) -> None:
        self._db = sqlite3.connect(self._path, timeout=120)
        self._db.executescript(
            """PRAGMA page_size = 16384; PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS layout (id INTEGER PRIMARY KEY, value TEXT);
            CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, value BLOB);
            CREATE TABLE IF NOT EXISTS maps (key TEXT PRIMARY KEY, value BLOB);"""
        )
        self.keys = {key for (key,) in self._db.execute("SELECT key FROM features")}

    def reset(self) -> None:
        self._db.close()
        self._path.unlink()
        self._open()

    @property
    def layout(self) -> Layout:
        return Layout(**json.loads(self._db.execute("SELECT value FROM layout").fetchone()[0]))

    def store(self, layout: Layout, keys: Sequence[str], features: Floats, maps: Floats) -> None:
        with self._db:
            self._db.execute("REPLACE INTO layout VALUES (1, ?)", [json.dumps(asdict(layout))])
            for table, values in (("features", features), ("maps", maps)):
                blobs = [row.astype(np.float16).tobytes() for row in values]
                self._db.executemany(
                    f"REPLACE INTO {table} VALUES (?, ?)", zip(keys, blobs, strict=True)
                )
        self.keys.update(keys)

    def read(self, table: str, keys: Sequence[str]) -> Floats:
        """A flat row per key, from `features` or `maps`."""
        query = f"SELECT value FROM {table} WHERE key = ?"
        with self._db:
            self._db.execute("BEGIN")
            blobs = [self._db.execute(query, [key]).fetchone()[0] for key in keys]
        return np.frombuffer(b"".join(blobs), np.float16).reshape(len(keys), -1)
