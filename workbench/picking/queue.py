"""The photos that have been offered to raters."""

import sqlite3

from workbench.labels.answers import Labels
from workbench.project.folder import Project


def offered(project: Project) -> list[sqlite3.Row]:
    return project.db.execute("SELECT * FROM picks ORDER BY id").fetchall()


def waiting(project: Project, labels: Labels) -> list[sqlite3.Row]:
    """Picks with no answer yet, in the order that raters see them."""
    return [
        p for p in offered(project) if p["photo_id"] not in labels.answered and not p["dropped"]
    ]
