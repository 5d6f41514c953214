"""`sync`: pulls answers from Label Studio, and pushes the photos that wait for one."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from workbench.label_studio.client import connected
from workbench.label_studio.pulling import pull
from workbench.label_studio.pushing import push_grading, push_reviews
from workbench.label_studio.queues import Queue, Queues, rater_pages
from workbench.store import access
from workbench.store.answers import Answer, Labels, Origin
from workbench.store.project import Project
from workbench.store.queue import reviews, send_for_review, team, waiting, waiting_for_review
from workbench.store.scales import CANNOT_GRADE
from workbench.support.formatting import counted


@dataclass(frozen=True)
class Synced:
    pushed: int
    pulled: int
    waiting: int
    page: str
    """Where to grade or, with several raters, the list on which each finds their queue."""
    reviews: int
    review_page: str | None
    notes: list[str]
    pages: dict[str, str]
    """Where each named rater grades."""


def sync(project: Project, url: str | None = None, token: str | None = None) -> Synced:
    """Safe to repeat or kill: the server's own task list decides what is still to be sent."""
    server = access.resolve(project, url, token)
    with project.lock("sync"), connected(project, server) as studio:
        raters, labels = team(project), Labels(project)
        queues, emails = Queues(studio, raters), studio.emails()
        access.use(project, server)
        pending = waiting(project, labels)
        pulled = {
            queue: pull(queues, queue, labels, emails, _sent_to(queue, pending))
            for queue in [*queues.retired, *queues.grading]
        }
        answers = [answer for one in pulled.values() for answer in one.answers]
        labels = Labels(project) if answers else labels
        sent = [push_grading(queues, {queue: one.tasks for queue, one in pulled.items()}, labels)]

        send_for_review(project, {key: _difference(labels, key) for key in labels.disputed})
        review, decisions = queues.review() if reviews(project) else None, []
        if review:
            expected = _sent_to(review, waiting_for_review(project, labels))
            found = pull(queues, review, labels, emails, expected)
            decisions = found.answers
            labels = Labels(project) if decisions else labels
            sent.append(push_reviews(queues, review, found.tasks, labels))
    return Synced(
        pushed=sum(len(contents.uploaded) for contents in sent),
        pulled=len(answers) + len(decisions),
        waiting=len(waiting(project, labels)),
        page=f"{server.for_raters}/projects/" if len(raters) > 1 else queues.shared.page,
        reviews=len(waiting_for_review(project, labels)),
        review_page=review.page if review else None,
        notes=_notes(queues, sum(len(one.unreadable) for one in sent), answers, decisions),
        pages=rater_pages(project, server, raters),
    )


def _sent_to(queue: Queue, pending: Sequence[sqlite3.Row]) -> list[str]:
    return [row["photo_id"] for row in pending if row["sent_to"] == queue.name]


def _difference(labels: Labels, photo_id: str) -> str:
    """Without names, so that the senior rater judges the photo and not the people."""
    grades = sorted(answer.label or CANNOT_GRADE for answer in labels.votes[photo_id].values())
    return f"raters differ: {' and '.join(grades)}"


def _notes(
    queues: Queues, unreadable: int, answers: Sequence[Answer], decisions: Sequence[Answer]
) -> list[str]:
    notes = []
    if unreadable:
        notes.append(f"{counted(unreadable, 'photo')} cannot be read now; a later sync sends them.")
    notes += [
        f"The reference photo {file} cannot be read, so it is not shown. Correct workbench.toml."
        for file in queues.unreadable_references
    ]
    heard = [*answers, *(one for one in decisions if one.origin == Origin.REVIEW)]
    if invalid := sum(answer.kind == "invalid" for answer in heard):
        notes.append(
            f"No single known grade is named in {counted(invalid, 'answer')}. "
            "Correct that in Label Studio."
        )
    unheard = {a.rater for a in decisions if a.origin != Origin.REVIEW and a.kind == "invalid"}
    if unheard:
        notes.append(
            f"What {' and '.join(sorted(unheard))} answered in Review settles nothing, since that "
            "is for a senior rater. `workbench raters EMAIL --senior` names one."
        )
    return notes
