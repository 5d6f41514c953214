"""Opening and creating a project."""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from workbench.store import schema
from workbench.store.eras import Eras
from workbench.store.scales import HEALTHY_NAMES, plain, ready_scale
from workbench.store.settings import Settings, as_toml, read_settings, validated
from workbench.support.errors import Busy, WorkbenchError
from workbench.support.files import write_whole
from workbench.support.progress import say

SETTINGS_FILE = "workbench.toml"
DATABASE_FILE = "workbench.db"


class Project:
    """An open project folder. Use one per thread."""

    def __init__(self, folder: str | Path = ".", may_embed: bool = True) -> None:
        """Without `may_embed`, features come from the cache alone, which keeps pages quick."""
        self.may_embed = may_embed
        self.folder = Path(folder).resolve()
        if not (self.folder / SETTINGS_FILE).is_file():
            raise WorkbenchError(
                f"{self.folder} is not a project. Name one with `workbench -C DIR`, "
                "or start one with `workbench init DIR`."
            )
        self.settings = read_settings(self.folder / SETTINGS_FILE)
        self.scale = self.settings.scale
        self.db = sqlite3.connect(self.folder / DATABASE_FILE, timeout=120, isolation_level=None)
        self.db.row_factory = sqlite3.Row
        self.db.execute("PRAGMA foreign_keys = ON")
        if self.db.execute("PRAGMA user_version").fetchone()[0] != len(schema.MIGRATIONS):
            with self.transaction():
                schema.migrate(self.db)
                self.remember("name", self.recall("name") or secrets.token_hex(8))
        self.eras = Eras(self.db)
        if not self.eras.are_current(self.scale):
            with self.transaction():
                Eras(self.db).note(self.scale)
            self.eras = Eras(self.db)

    def subfolder(self, *names: str) -> Path:
        path = self.folder.joinpath(*names)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def stored_path(self, path: str | Path) -> str:
        """Paths inside the project are relative, so that the folder can move."""
        return os.path.abspath(path).removeprefix(f"{self.folder}{os.sep}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def insert(self, table: str, **values: Any) -> int:
        marks = ", ".join("?" * len(values))
        statement = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})"
        return self.db.execute(statement, list(values.values())).lastrowid or 0

    def recall(self, key: str) -> Any:
        row = self.db.execute("SELECT value FROM state WHERE key = ?", [key]).fetchone()
        return json.loads(row["value"]) if row else None

    def remember(self, key: str, value: Any) -> None:
        self.db.execute("REPLACE INTO state VALUES (?, ?)", [key, json.dumps(value)])

    @contextmanager
    def lock(self, work: str, wait: bool = True) -> Iterator[None]:
        """One process at a time does each kind of work. A kill releases the lock."""
        lock = FileLock(self.subfolder(".locks") / work)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not wait:
                raise Busy(f"Another `{work}` is running in this project. Let it finish.") from None
            say(f"Waiting for another `{work}` to finish.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


def copy_database(source: Path, copy: Path) -> None:
    """A consistent copy, even while others write."""
    with closing(sqlite3.connect(source, timeout=120)) as db:
        db.execute("VACUUM INTO ?", [str(copy)])


def init(
    folder: str | Path,
    scale: str | None = None,
    classes: Sequence[str] | None = None,
    ordered: bool = True,
    healthy: str | None = None,
    audit: float = 0.2,
    seed: int = 0,
    size: int | None = None,
) -> Project:
    """Starts a project with a ready scale, or with `classes` in rising severity."""
    if (scale is None) == (classes is None):
        raise WorkbenchError("Give either --scale NAME or --classes a,b,c.")
    if scale is not None:
        chosen = ready_scale(scale).model_dump()
    else:
        names = [name.strip() for name in classes or []]
        obvious = next((name for name in names if plain(name) in HEALTHY_NAMES), "")
        chosen = {"classes": names, "healthy": obvious}
    given = {"healthy": healthy, "size": size, "ordered": None if ordered else False}
    chosen |= {key: value for key, value in given.items() if value is not None}
    asked = {"scale": chosen, "audit": audit, "seed": seed}
    settings = validated(Settings, asked, "the options")
    path = Path(folder) / SETTINGS_FILE
    if not path.exists():
        write_whole(path, as_toml(settings).encode())
    kept = read_settings(path)  # Its other settings may have been edited since.
    if any(getattr(kept, name) != getattr(settings, name) for name in asked):
        raise WorkbenchError(f"{folder} is a project already. Edit {path}, or name a new folder.")
    return Project(folder)
