"""Makes Label Studio's tasks match the photos that wait."""

import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from workbench.labels.annotations import Task
from workbench.labels.answers import Labels
from workbench.photos.catalogue import Photo, all_photos, lot
from workbench.photos.pictures import as_jpeg, picture, with_heat
from workbench.picking.queue import double_share, waiting, waiting_for_review
from workbench.progress import bar
from workbench.project.folder import Project
from workbench.studio.client import Queue, Studio
from workbench.studio.view import inline

RATER_SIDE, HEAT_SIDE = 3072, 400
CHUNK = 20


def push_grading(
    studio: Studio, queue: Queue, tasks: list[Task], labels: Labels
) -> tuple[int, int]:
    """Returns how many photos were sent, and how many could not be read."""
    project = studio.project
    sent = _push(studio, "picks", waiting(project, labels), queue, tasks, lambda _: {})
    share = double_share(project)
    # An import ignores `overlap`, so it is set afterwards.
    for task in queue.tasks() if sent[0] and share else tasks:
        raters = 2 if lot(project, "double", task.photo_id) < share else 1
        if raters < task.overlap > len(task.annotations) or (
            raters > task.overlap and not task.annotations
        ):
            studio.sdk.tasks.update(str(task.id), overlap=raters)
    return sent


def push_reviews(
    studio: Studio, queue: Queue, tasks: list[Task], labels: Labels
) -> tuple[int, int]:
    project = studio.project
    rows = waiting_for_review(project, labels)
    reasons = {row["photo_id"]: row["reason"] for row in rows}

    def extras(photo: Photo) -> dict[str, str]:
        note, heat = _model_view(project, queue, photo)
        return {"note": f"Please settle this: {reasons[photo.id]}.{note}", "heat": heat}

    return _push(studio, "reviews", rows, queue, tasks, extras)


def _model_view(project: Project, queue: Queue, photo: Photo) -> tuple[str, str]:
    """The model's grade and heat map. Audit photos must be graded blind to it."""
    if photo.audit or not project.settings.raters.show_model or not project.recall("model"):
        return "", "<span></span>"
    from workbench.training.heat import heat_maps
    from workbench.training.model import load_model

    model, image = load_model(project), picture(photo.file(project), HEAT_SIDE)
    # A model that was fitted on the doubted label only repeats it.
    fair = model.held_out.get(photo.id)
    shares = (
        fair
        if fair is not None and fair[0] >= 0
        else model.probabilities(project, [photo])[photo.id]
    )
    label = int(model.decide([shares])[0])
    heat = heat_maps(project, model, [photo], label)[photo.id]
    shown = (
        inline(queue.upload("heat", as_jpeg(with_heat(image, heat)))) if image else "<span></span>"
    )
    return f" The model says {model.classes[label]}.", shown


def _push(
    studio: Studio,
    table: str,
    pending: list[sqlite3.Row],
    queue: Queue,
    tasks: list[Task],
    extras: Callable[[Photo], dict[str, str]],
) -> tuple[int, int]:
    project, on_server = studio.project, {task.photo_id for task in tasks}

    def mark(column: str, value: object, ids: list[str]) -> None:
        with project.transaction():
            statement = f"UPDATE {table} SET {column} = ? WHERE photo_id = ?"
            project.db.executemany(statement, [(value, key) for key in ids])

    removed = {key for (key,) in project.db.execute("SELECT id FROM photos WHERE removed")}
    for task in tasks:
        if task.photo_id in removed and not task.annotations:
            mark("sent_to", None, [task.photo_id])
            studio.sdk.tasks.delete(str(task.id))
    sent = {row["photo_id"]: row["sent_to"] == queue.name for row in pending}
    mark("sent_to", queue.name, [key for key in sent if key in on_server and not sent[key]])
    # Someone deleted these tasks unanswered, so they are not sent again.
    mark("dropped", True, [key for key in sent if sent[key] and key not in on_server])
    due = [key for key in sent if not sent[key] and key not in on_server]
    photos, pushed = {photo.id: photo for photo in all_photos(project)} if due else {}, 0

    def rater_copy(key: str) -> bytes | None:
        image = picture(photos[key].file(project), RATER_SIDE)
        return as_jpeg(image) if image else None

    with ThreadPoolExecutor(2) as workers, bar("Sending", len(due)) as shown:
        for start in range(0, len(due), CHUNK):
            keys = due[start : start + CHUNK]
            # A task holds our id and no file name, which could give the grade away.
            data = [
                {"image": queue.upload(key, jpeg), "photo": key, **extras(photos[key])}
                for key, jpeg in zip(keys, workers.map(rater_copy, keys), strict=True)
                if jpeg
            ]
            if data:
                queue.create_tasks(data)
                mark("sent_to", queue.name, [one["photo"] for one in data])
            pushed += len(data)
            shown.update(len(keys))
    return pushed, len(due) - pushed
