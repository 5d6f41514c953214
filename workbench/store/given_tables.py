"""The tables that were given to `add`, which also describe photos that arrive later."""

import json
from dataclasses import asdict, dataclass, field

from workbench.store.project import Project


@dataclass(frozen=True)
class Options:
    columns: dict[str, str] = field(default_factory=dict)
    """Titles that the user named, by role."""
    sheet: str | None = None
    join_on: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    """Those that were added with the table, as stored paths."""


@dataclass(frozen=True)
class GivenTable:
    path: str
    modified: int
    options: Options


def given_tables(project: Project) -> list[GivenTable]:
    """Oldest first."""
    rows = project.db.execute("SELECT path, modified, options FROM given_tables ORDER BY id")
    return [GivenTable(path, at, Options(**json.loads(options))) for path, at, options in rows]


def remember_table(project: Project, table: GivenTable) -> None:
    """As the newest."""
    project.db.execute(
        "REPLACE INTO given_tables (path, modified, options) VALUES (?, ?, ?)",
        [table.path, table.modified, json.dumps(asdict(table.options))],
    )
