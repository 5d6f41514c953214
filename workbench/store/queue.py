"""The photos that have been offered to raters."""

import sqlite3

from workbench.store.answers import REVIEW, Labels
from workbench.store.project import Project
from workbench.support.files import now


def offered(project: Project) -> list[sqlite3.Row]:
    return project.db.execute("SELECT * FROM picks ORDER BY id").fetchall()


def waiting(project: Project, labels: Labels) -> list[sqlite3.Row]:
    """Picks with no answer yet, in the order that raters see them."""
    return [
        p for p in offered(project) if p["photo_id"] not in labels.answered and not p["dropped"]
    ]


def waiting_for_review(project: Project, labels: Labels) -> list[sqlite3.Row]:
    rows = project.db.execute("SELECT * FROM reviews WHERE NOT dropped ORDER BY id")
    done = {
        a.photo_id for a in labels.standing if a.source.startswith(REVIEW) and a.kind != "withdrawn"
    }
    return [row for row in rows if row["photo_id"] not in done]


def double_share(project: Project) -> float:
    """The share of photos that are graded twice: none until there are two raters."""
    (raters,) = project.db.execute("SELECT count(*) FROM raters").fetchone()
    return project.settings.raters.double if raters > 1 else 0


def send_for_review(project: Project, reasons: dict[str, str]) -> None:
    """Each photo is reviewed once."""
    statement = "INSERT OR IGNORE INTO reviews (photo_id, reason, at) VALUES (?, ?, ?)"
    with project.transaction():
        project.db.executemany(statement, [(key, why, now()) for key, why in reasons.items()])
