"""Makes Label Studio's tasks match the photos that wait."""

import sqlite3
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from workbench.importers.annotations import Task
from workbench.label_studio.contents import Contents
from workbench.label_studio.dealing import IN_VIEW, Hand, deal
from workbench.label_studio.queues import Queue, Queues
from workbench.store import queue as store
from workbench.store.answers import Labels
from workbench.store.photos import lot, photos_by_id
from workbench.store.project import Project

AWAY_AFTER = timedelta(minutes=15)


def push_grading(queues: Queues, listed: Mapping[Queue, list[Task]], labels: Labels) -> Contents:
    """`listed` has every grading queue's unanswered tasks, the retired queues' too."""
    project = queues.studio.project
    unanswered = {queue: _tidied(project, "picks", queue, listed[queue]) for queue in listed}
    due = _still_due(project, "picks", store.waiting(project, labels), listed)
    tasks = [task for found in listed.values() for task in found]
    marked = [row["photo_id"] for row in store.offered(project) if row["mark"]]
    contents = Contents(queues, tasks, marked)

    share = store.double_share(project)
    wanted = {key: 2 if lot(project, "double", key) < share else 1 for key in due}
    wanted |= dict.fromkeys(_only_skipped(tasks, labels), 1)
    hands = [_hand(queue, unanswered[queue], labels) for queue in queues.grading]
    dealt = dict(zip(queues.grading, deal(hands, wanted), strict=True))

    # A photo that moves is added before it is deleted, so a kill cannot leave it nowhere.
    held = {queue: {task.photo_id for task in unanswered[queue]} for queue in dealt}
    new = {queue: [key for key in dealt[queue] if key not in held[queue]] for queue in dealt}
    for queue, keys in new.items():
        for chunk in contents.chunks(keys):
            queue.create_tasks(list(chunk.values()))
            store.note_sent(project, "picks", chunk, queue.name)
    for queue, found in unanswered.items():
        if queue in dealt:
            kept = {*dealt[queue], *contents.unreadable}
        else:
            in_view = found[:IN_VIEW] if _answered_lately(queue, labels) else []
            kept = {*(task.photo_id for task in in_view), *contents.unreadable}
        queue.delete_unanswered([task for task in found if task.photo_id not in kept])
        contents.refresh(queue, [task for task in found if task.photo_id in kept])
    return contents


def push_reviews(queues: Queues, queue: Queue, tasks: list[Task], labels: Labels) -> Contents:
    project = queues.studio.project
    _tidied(project, "reviews", queue, tasks)
    rows = store.waiting_for_review(project, labels)
    due = _still_due(project, "reviews", rows, {queue: tasks})
    contents = Contents(queues, tasks, reasons={row["photo_id"]: row["reason"] for row in rows})
    first = {task.photo_id: task for task in sorted(tasks, key=_answered_first, reverse=True)}
    for chunk in contents.chunks([key for key in due if key not in first]):
        queue.create_tasks(list(chunk.values()))
        store.note_sent(project, "reviews", chunk, queue.name)
    unsettled = [first[key] for key in due if key in first]
    contents.refresh(queue, unsettled)
    for task in unsettled:
        # An answer that settled nothing must not close the task to the seniors.
        given = sum(not one.was_cancelled for one in task.annotations)
        if given >= task.overlap:
            queue.change_task(task, overlap=given + 1, is_labeled=False)
    return contents


def _answered_first(task: Task) -> tuple[bool, int]:
    return not task.annotations, task.id


def _tidied(project: Project, table: store.Table, queue: Queue, tasks: list[Task]) -> list[Task]:
    """The unanswered tasks, after deleting those of removed photos and any that double another.

    A server may finish an import after we have given up on it and sent it again.
    """
    unanswered = [task for task in tasks if not task.annotations]
    ids = {task.photo_id for task in unanswered}
    removed = ids - {photo.id for photo in photos_by_id(project, ids)}
    store.note_sent(project, table, removed, None)
    taken = removed | {task.photo_id for task in tasks if task.annotations}
    kept, spare = [], []
    for task in unanswered:
        if task.photo_id in taken:
            spare.append(task)
        else:
            kept.append(task)
            taken.add(task.photo_id)
    queue.delete_unanswered(spare)
    return kept


def _still_due(
    project: Project,
    table: store.Table,
    pending: Sequence[sqlite3.Row],
    listed: Mapping[Queue, list[Task]],
) -> list[str]:
    """The pending photos, but for those whose task someone has deleted unanswered."""
    places: dict[str, list[str]] = {}
    for queue, tasks in listed.items():
        for task in tasks:
            places.setdefault(task.photo_id, []).append(queue.name)
    names, due = {queue.name for queue in listed}, []
    with project.transaction():
        for row in pending:
            key = row["photo_id"]
            if key not in places and row["sent_to"] in names:
                store.drop(project, table, key)
                continue
            if key in places and row["sent_to"] not in places[key]:
                store.note_sent(project, table, [key], places[key][0])
            due.append(key)
    return due


def _only_skipped(tasks: Sequence[Task], labels: Labels) -> list[str]:
    """Another rater may be able to grade these."""
    skips = {a.photo_id for a in labels.standing if a.kind == "skip"}
    others = {a.photo_id for a in labels.standing if a.kind not in ("skip", "withdrawn", "marks")}
    return sorted((skips - others) & {task.photo_id for task in tasks if task.annotations})


def _hand(queue: Queue, unanswered: Sequence[Task], labels: Labels) -> Hand:
    answered = {
        answer.photo_id
        for answer in labels.standing
        if answer.source == queue.name or answer.rater == queue.rater
        if answer.kind not in ("withdrawn", "marks")
    }
    untouched = bool(unanswered) and not _is_recent(unanswered[0].created_at)
    away = untouched and not _answered_lately(queue, labels)
    return Hand([task.photo_id for task in unanswered], answered, away)


def _answered_lately(queue: Queue, labels: Labels) -> bool:
    last = next((a for a in reversed(labels.log) if a.source == queue.name), None)
    return last is not None and _is_recent(last.at)


def _is_recent(time: str) -> bool:
    return datetime.now(UTC) - datetime.fromisoformat(time) < AWAY_AFTER
