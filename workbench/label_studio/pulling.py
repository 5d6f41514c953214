"""Records what raters have done since the last look."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from workbench.importers.annotations import EDITED, Reader, Task
from workbench.label_studio.queues import Queue, Queues
from workbench.store.answers import Answer, Labels, Origin, record, standing
from workbench.store.photos import photos_by_id
from workbench.store.queue import team
from workbench.support.files import now


@dataclass(frozen=True)
class Pulled:
    tasks: list[Task]
    """Of our photos: every unanswered task, and those that have changed."""
    answers: list[Answer]
    """Those that were new."""


def pull(
    queues: Queues,
    queue: Queue,
    labels: Labels,
    emails: Mapping[int, str],
    expected: Collection[str],
) -> Pulled:
    """The tasks of `expected` photos are among those returned, unless they were deleted."""
    project, known = queues.studio.project, standing(labels.log)
    tasks, read_until = queue.recent_tasks()
    from_here = [old for old in known.values() if old.source == queue.name]
    if queue.state.get("read"):
        # Before a task or an answer counts as deleted, all of its photo's tasks are looked at.
        doubtful = set(expected) - {task.photo_id for task in tasks}
        doubtful |= {old.photo_id for old in _deleted(from_here, tasks)}
        tasks = [task for task in tasks if task.photo_id not in doubtful] + queue.tasks_of(doubtful)
    ours = {p.id for p in photos_by_id(project, {task.photo_id for task in tasks}, True)}
    tasks = sorted((task for task in tasks if task.photo_id in ours), key=lambda task: task.id)

    reader = Reader(project.scale, queues.choices, queue.origin, queue.name, emails)
    live = [reader.answer(task.photo_id, one) for task in tasks for one in task.annotations]
    if queue.origin == Origin.REVIEW:
        seniors = {email for email, is_senior in team(project).items() if is_senior}
        live = [one if _may_settle(one, seniors, labels) else _unheard(one) for one in live]
    news = [one for one in live if _is_news(one, known.get((one.photo_id, one.key)))]
    withdrawn = [
        replace(old, kind="withdrawn", label=None, marks=(), at=now(), seconds=None)
        for old in _deleted(from_here, tasks)
    ]
    answers = withdrawn + sorted(news, key=lambda answer: answer.at)
    with project.transaction():
        record(project, answers)
        queue.remember(read=read_until)
    return Pulled(tasks, answers)


def _deleted(answers: list[Answer], tasks: list[Task]) -> list[Answer]:
    """Deleting an answer withdraws it. Deleting its whole task is tidying, and leaves it."""
    listed = {task.photo_id for task in tasks}
    keys = {(task.photo_id, one.key) for task in tasks for one in task.annotations}
    return [
        old
        for old in answers
        if old.photo_id in listed and old.kind != "withdrawn"
        if (old.photo_id, old.key.partition(EDITED)[0]) not in keys
    ]


def _is_news(answer: Answer, old: Answer | None) -> bool:
    if old is None or old.source != answer.source:
        return True
    # What has counted is not read anew when the scale or the team changes.
    if old.at == answer.at and old.kind != "invalid":
        return False
    return (old.kind, old.label, old.marks) != (answer.kind, answer.label, answer.marks)


def _may_settle(answer: Answer, seniors: Collection[str], labels: Labels) -> bool:
    """Seniors may. Where none is named, anyone may who is not a party to the dispute."""
    if seniors:
        return answer.rater.lower() in seniors
    voters = {
        one.rater
        for one in labels.standing
        if one.photo_id == answer.photo_id and one.origin in (Origin.GRADING, Origin.TABLE)
        if one.kind in ("grade", "cannot grade")
    }
    return answer.rater not in voters or len(voters) == 1


def _unheard(answer: Answer) -> Answer:
    """It is logged, but is no vote: that would replace one that was given blind."""
    kind = answer.kind if answer.kind == "skip" else "invalid"
    return replace(answer, origin=Origin.GRADING, kind=kind, label=answer.label or None)
