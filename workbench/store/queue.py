"""The photos that have been offered to raters."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from workbench.store.answers import Labels, Origin
from workbench.store.audit import last_arrival
from workbench.store.project import Project
from workbench.support.files import now


@dataclass(frozen=True)
class Request:
    photo_id: str
    reason: str
    drawn: bool = False
    """Whether it is the audit's next random draw."""
    mark: bool = False
    """Whether the rater is also asked to point at the damage."""


def reserve(project: Project, batch: Sequence[Request], graded: Sequence[Request] = ()) -> None:
    """Photos that were drawn and are `graded` already are kept as batch 0."""
    with project.transaction():
        (number,) = project.db.execute("SELECT coalesce(max(batch), 0) + 1 FROM picks").fetchone()
        shared = {"at": now(), "population": last_arrival(project)}
        for request in graded:
            project.insert("picks", batch=0, **vars(request), **shared)
        for request in batch:
            project.insert("picks", batch=number, **vars(request), **shared)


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
        a.photo_id for a in labels.standing if a.origin == Origin.REVIEW and a.kind != "withdrawn"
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
