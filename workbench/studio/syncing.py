"""`sync`: pulls answers from Label Studio, and pushes the photos that wait for one."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from exporters.runtime.preprocess import UNREADABLE, open_photo, upright
from workbench.labels.answers import Answer, Labels, logged, record, standing
from workbench.photos.catalogue import all_photos
from workbench.picking.queue import waiting
from workbench.progress import bar
from workbench.project.folder import Project, now
from workbench.studio import access
from workbench.studio.client import Studio, Task, connected
from workbench.studio.view import read_annotation

RATER_SIDE = 3072
CHUNK = 20
SOURCE = "label-studio"


@dataclass(frozen=True)
class Synced:
    pushed: int
    pulled: int
    waiting: int
    page: str
    notes: list[str]


def sync(project: Project, url: str | None = None, token: str | None = None) -> Synced:
    """Safe to repeat or kill: the server's own task list decides what is still to be sent."""
    server = access.resolve(project, url, token)
    with project.lock("sync"), connected(project, server) as studio:
        access.store(project, "current", server)
        tasks = studio.tasks()
        answers = _pull(project, studio, tasks)
        pushed, notes = _push(project, studio, {task.photo_id for task in tasks})
    if invalid := sum(answer.kind == "invalid" for answer in answers):
        notes.append(f"{invalid} answers name no single known class. Correct them in Label Studio.")
    return Synced(pushed, len(answers), len(waiting(project, Labels(project))), studio.page, notes)


def _pull(project: Project, studio: Studio, tasks: list[Task]) -> list[Answer]:
    ours = {key for (key,) in project.db.execute("SELECT id FROM photos")}
    tasks = [task for task in tasks if task.photo_id in ours]
    known, raters = standing(logged(project)), studio.raters()
    live, news = set(), []
    for task in tasks:
        for annotation in task.annotations:
            # Task and annotation ids are reused after a deletion; with the time they are unique.
            key = f"{studio.name} {annotation['id']} {annotation['created_at']}"
            live.add((task.photo_id, key))
            kind, label = read_annotation(annotation, project.scale)
            old = known.get((task.photo_id, key))
            if old is None or (old.kind, _today(project, old.label)) != (kind, label):
                rater = raters.get(annotation.get("completed_by"), "unknown")
                at, seconds = annotation["updated_at"], annotation.get("lead_time")
                news.append(Answer(task.photo_id, kind, label, rater, SOURCE, key, at, seconds))
    # Deleting an answer withdraws it. Deleting its whole task is tidying, and leaves it standing.
    listed = {task.photo_id for task in tasks}
    withdrawn = [
        replace(old, kind="withdrawn", label=None, at=now(), seconds=None)
        for (photo_id, key), old in known.items()
        if key.startswith(f"{studio.name} ") and photo_id in listed
        if (photo_id, key) not in live and old.kind != "withdrawn"
    ]
    answers = withdrawn + sorted(news, key=lambda answer: answer.at)
    record(project, answers)
    return answers


def _today(project: Project, label: str | None) -> str | None:
    number = project.scale.number(label or "")
    return label if number is None else project.scale.classes[number]


def _push(project: Project, studio: Studio, on_server: set[str]) -> tuple[int, list[str]]:
    def mark(change: str, value: object, ids: list[str]) -> None:
        with project.transaction():
            statement = f"UPDATE picks SET {change} = ? WHERE photo_id = ?"
            project.db.executemany(statement, [(value, key) for key in ids])

    pending = {
        row["photo_id"]: row["sent_to"] == studio.name for row in waiting(project, Labels(project))
    }
    mark("sent_to", studio.name, [k for k, sent in pending.items() if k in on_server and not sent])
    # Someone deleted these tasks unanswered, so they are not sent again.
    mark("dropped", True, [k for k, sent in pending.items() if sent and k not in on_server])
    due = [key for key, sent in pending.items() if not sent and key not in on_server]
    photos = {photo.id: photo for photo in all_photos(project)} if due else {}
    pushed = 0
    with ThreadPoolExecutor(2) as workers, bar("Sending", len(due)) as shown:
        for start in range(0, len(due), CHUNK):
            keys = due[start : start + CHUNK]
            copies = workers.map(rater_copy, [photos[key].file(project) for key in keys])
            images = {
                k: studio.upload(k, jpeg) for k, jpeg in zip(keys, copies, strict=True) if jpeg
            }
            if images:
                studio.create_tasks(images)
                mark("sent_to", studio.name, list(images))
            pushed += len(images)
            shown.update(len(keys))
    unsent = len(due) - pushed
    return pushed, [f"{unsent} photos cannot be read now; a later sync sends them."] * bool(unsent)


def rater_copy(file: Path | None) -> bytes | None:
    """An upright JPEG, sharp enough to zoom into, with no metadata and so no GPS."""
    if file is None:
        return None
    try:
        with open_photo(file) as original:
            image = upright(original, RATER_SIDE, 1)
            image.thumbnail((RATER_SIDE, RATER_SIDE), Image.Resampling.LANCZOS)
    except UNREADABLE:
        return None
    image.info.clear()
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=90, subsampling=0)
    return buffer.getvalue()
