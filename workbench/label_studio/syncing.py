"""`sync`: pulls answers from Label Studio, and pushes the photos that wait for one."""

from dataclasses import dataclass, replace

from workbench.importers.annotations import Task
from workbench.label_studio import pushing
from workbench.label_studio.client import Queue, Studio, connected
from workbench.store import access
from workbench.store.answers import Answer, Labels, Origin, record, standing
from workbench.store.photos import photos_by_id
from workbench.store.project import Project
from workbench.store.queue import send_for_review, waiting, waiting_for_review
from workbench.store.scales import CANNOT_GRADE
from workbench.support.files import now


@dataclass(frozen=True)
class Synced:
    pushed: int
    pulled: int
    waiting: int
    page: str
    reviews: int
    review_page: str | None
    notes: list[str]


def sync(project: Project, url: str | None = None, token: str | None = None) -> Synced:
    """Safe to repeat or kill: the server's own task list decides what is still to be sent."""
    server = access.resolve(project, url, token)
    with project.lock("sync"), connected(project, server) as studio:
        grading, review = Queue(studio, Origin.GRADING), None
        access.store(project, "current", server)
        tasks = grading.tasks()
        answers, labels = _pull(studio, grading, tasks, Labels(project))
        pushed, unsent = pushing.push_grading(studio, grading, tasks, labels)
        send_for_review(project, {key: _difference(labels, key) for key in labels.disputed})
        if project.db.execute("SELECT 1 FROM reviews").fetchone():
            review = Queue(studio, Origin.REVIEW, holder=grading)
            tasks = review.tasks()
            settled, labels = _pull(studio, review, tasks, labels)
            answers += settled
            sent, left = pushing.push_reviews(studio, review, tasks, labels)
            pushed, unsent = pushed + sent, unsent + left
    notes = [f"{unsent} photos cannot be read now; a later sync sends them."] * bool(unsent)
    notes += [
        f"The reference photo {file} cannot be read, so it is not shown. Correct workbench.toml."
        for file in grading.unreadable_references
    ]
    if invalid := sum(answer.kind == "invalid" for answer in answers):
        notes.append(f"{invalid} answers name no single known class. Correct them in Label Studio.")
    pending, reviews = waiting(project, labels), waiting_for_review(project, labels)
    return Synced(
        pushed,
        len(answers),
        len(pending),
        grading.page,
        len(reviews),
        review.page if review else None,
        notes,
    )


def _difference(labels: Labels, photo_id: str) -> str:
    """Without names, so that the senior rater judges the photo and not the people."""
    grades = sorted(answer.label or CANNOT_GRADE for answer in labels.votes[photo_id].values())
    return f"raters differ: {' and '.join(grades)}"


def _pull(
    studio: Studio, queue: Queue, tasks: list[Task], labels: Labels
) -> tuple[list[Answer], Labels]:
    """Records what is new, and returns that and the labels that follow."""
    project, emails = studio.project, studio.emails()
    ours = {p.id for p in photos_by_id(project, {task.photo_id for task in tasks}, True)}
    known, scale = standing(labels.log), project.scale
    live = standing(
        annotation.as_answer(task.photo_id, scale, queue.origin, queue.name, emails)
        for task in tasks
        if task.photo_id in ours
        for annotation in task.annotations
    )

    def meaning(answer: Answer | None) -> object:
        return answer and (
            answer.kind,
            scale.spelling(answer.label or "") or answer.label,
            answer.source,
        )

    # Deleting an answer withdraws it. Deleting its whole task is tidying, and leaves it standing.
    listed = {task.photo_id for task in tasks}
    withdrawn = [
        replace(old, kind="withdrawn", label=None, at=now(), seconds=None)
        for key, old in known.items()
        if old.source == queue.name and old.photo_id in listed
        if key not in live and old.kind != "withdrawn"
    ]
    news = [answer for key, answer in live.items() if meaning(answer) != meaning(known.get(key))]
    answers = withdrawn + sorted(news, key=lambda answer: answer.at)
    record(project, answers)
    return answers, Labels(project) if answers else labels
