"""The photos that have been offered to raters."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from workbench.store.answers import Labels, Origin
from workbench.store.audit import last_arrival
from workbench.store.project import Project
from workbench.support.files import now

Table = Literal["picks", "reviews"]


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
            # It may have been picked before, as a check photo.
            project.db.execute(
                "INSERT INTO picks (photo_id, batch, reason, drawn, at, population)"
                " VALUES (:photo_id, 0, :reason, :drawn, :at, :population) ON CONFLICT (photo_id)"
                " DO UPDATE SET drawn = excluded.drawn, population = excluded.population",
                vars(request) | shared,
            )
        for request in batch:
            project.insert("picks", batch=number, **vars(request), **shared)


def offered(project: Project) -> list[sqlite3.Row]:
    return project.db.execute("SELECT * FROM picks ORDER BY id").fetchall()


def waiting(project: Project, labels: Labels) -> list[sqlite3.Row]:
    """Picks with no answer yet, in the order that raters see them."""
    return [
        p for p in offered(project) if p["photo_id"] not in labels.answered and not p["dropped"]
    ]


def reviews(project: Project) -> list[sqlite3.Row]:
    """Every photo that was ever sent for review, newest first."""
    return project.db.execute("SELECT * FROM reviews ORDER BY id DESC").fetchall()


def waiting_for_review(project: Project, labels: Labels) -> list[sqlite3.Row]:
    """Oldest first. Only a decision settles a review; a skip does not."""
    settled = {
        answer.photo_id
        for answer in labels.standing
        if answer.origin == Origin.REVIEW and answer.kind in ("grade", "cannot grade")
    }
    rows = reversed(reviews(project))
    return [row for row in rows if not row["dropped"] and row["photo_id"] not in settled]


def note_sent(project: Project, table: Table, photo_ids: Iterable[str], queue: str | None) -> None:
    """Records a queue in Label Studio that has each photo's task."""
    statement = f"UPDATE {table} SET sent_to = ? WHERE photo_id = ?"
    with project.transaction():
        project.db.executemany(statement, [(queue, key) for key in photo_ids])


def drop(project: Project, table: Table, photo_id: str) -> None:
    """It stops waiting, and is not offered again."""
    project.db.execute(f"UPDATE {table} SET dropped = 1 WHERE photo_id = ?", [photo_id])


def team(project: Project) -> dict[str, bool]:
    """Each rater's email address, and whether they are a senior."""
    rows = project.db.execute("SELECT email, senior FROM raters ORDER BY email")
    return {email: bool(senior) for email, senior in rows}


def add_rater(project: Project, email: str, senior: bool) -> None:
    project.db.execute("REPLACE INTO raters VALUES (?, ?)", [email, senior])


def remove_rater(project: Project, email: str) -> None:
    project.db.execute("DELETE FROM raters WHERE email = ?", [email])


def double_share(project: Project) -> float:
    """The share of photos that are graded twice: none until there are two raters."""
    return project.settings.raters.double if len(team(project)) > 1 else 0


def send_for_review(project: Project, reasons: dict[str, str]) -> None:
    """Each photo is reviewed once."""
    statement = "INSERT OR IGNORE INTO reviews (photo_id, reason, at) VALUES (?, ?, ?)"
    with project.transaction():
        project.db.executemany(statement, [(key, why, now()) for key, why in reasons.items()])
