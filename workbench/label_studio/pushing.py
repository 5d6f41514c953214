"""Makes Label Studio's tasks match the photos that wait."""

import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from workbench.importers.annotations import Task
from workbench.label_studio.client import Queue, Studio
from workbench.label_studio.view import inline
from workbench.store.answers import Labels
from workbench.store.photos import Photo, lot, photos_by_id
from workbench.store.project import Project
from workbench.store.queue import double_share, waiting, waiting_for_review
from workbench.store.splits import trainable
from workbench.support.pictures import as_jpeg, as_seen, picture, with_heat
from workbench.support.progress import bar

RATER_SIDE, HEAT_SIDE = 3072, 400
CHUNK = 20


def push_grading(
    studio: Studio, queue: Queue, tasks: list[Task], labels: Labels
) -> tuple[int, int]:
    """Returns how many photos were sent, and how many could not be read."""
    project, tasks = studio.project, _tidied(studio, "picks", tasks)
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

    def extras(photos: list[Photo]) -> dict[str, dict[str, str]]:
        views = _model_views(project, queue, photos)
        return {
            key: {"note": f"Please settle this: {reasons[key]}.{note}", "heat": heat}
            for key, (note, heat) in views.items()
        }

    return _push(studio, "reviews", rows, queue, _tidied(studio, "reviews", tasks), extras)


def _model_views(project: Project, queue: Queue, photos: list[Photo]) -> dict[str, tuple[str, str]]:
    """The model's grade and heat map. Audit photos must be graded blind to it."""
    views = dict.fromkeys((photo.id for photo in photos), ("", "<span></span>"))
    shown = trainable(photos)
    if not (shown and project.settings.raters.show_model and project.recall("model")):
        return views
    from workbench.features.decoding import view_of
    from workbench.models.heat import heat_maps
    from workbench.models.model import load_model

    model = load_model(project)
    # A model that was fitted on the doubted label only repeats it.
    shares = model.probabilities(project, shown) | model.fairly_held_out
    labels = model.decide([shares[photo.id] for photo in shown]).tolist()
    heat, view = heat_maps(project, model, shown, labels), view_of(project, model.encoder)
    for photo, label in zip(shown, labels, strict=True):
        if image := as_seen(photo.file(project), view, HEAT_SIDE):
            path = queue.upload("heat", as_jpeg(with_heat(image, heat[photo.id])))
            views[photo.id] = f" The model says {model.classes[label]}.", inline(path)
    return views


def _tidied(studio: Studio, table: str, tasks: list[Task]) -> list[Task]:
    """Deletes the unanswered tasks of removed photos, and any that double another.

    A server may finish an import after we have given up on it and sent it again.
    """
    project, kept = studio.project, [task for task in tasks if task.annotations]
    ours = {p.id: p for p in photos_by_id(project, {task.photo_id for task in tasks}, True)}
    seen = {task.photo_id for task in kept}
    for task in (task for task in tasks if not task.annotations):
        if (photo := ours.get(task.photo_id)) and photo.removed:
            project.db.execute(f"UPDATE {table} SET sent_to = NULL WHERE photo_id = ?", [photo.id])
        if photo and (photo.removed or photo.id in seen):
            studio.sdk.tasks.delete(str(task.id))
        else:
            kept.append(task)
            seen.add(task.photo_id)
    return kept


def _push(
    studio: Studio,
    table: str,
    pending: list[sqlite3.Row],
    queue: Queue,
    tasks: list[Task],
    extras: Callable[[list[Photo]], dict[str, dict[str, str]]],
) -> tuple[int, int]:
    project, on_server = studio.project, {task.photo_id for task in tasks}

    def mark(column: str, value: object, ids: list[str]) -> None:
        with project.transaction():
            statement = f"UPDATE {table} SET {column} = ? WHERE photo_id = ?"
            project.db.executemany(statement, [(value, key) for key in ids])

    sent = {row["photo_id"]: row["sent_to"] == queue.name for row in pending}
    mark("sent_to", queue.name, [key for key in sent if key in on_server and not sent[key]])
    # Someone deleted these tasks unanswered, so they are not sent again.
    mark("dropped", True, [key for key in sent if sent[key] and key not in on_server])
    due = [key for key in sent if not sent[key] and key not in on_server]
    photos, pushed = {photo.id: photo for photo in photos_by_id(project, due)}, 0

    def rater_copy(key: str) -> bytes | None:
        image = picture(photos[key].file(project), RATER_SIDE)
        return as_jpeg(image) if image else None

    with ThreadPoolExecutor(2) as workers, bar("Sending", len(due)) as shown:
        for start in range(0, len(due), CHUNK):
            keys = due[start : start + CHUNK]
            copies = zip(keys, workers.map(rater_copy, keys), strict=True)
            paths = {key: queue.upload(key, jpeg) for key, jpeg in copies if jpeg}
            more = extras([photos[key] for key in paths])
            # A task holds our id and no file name, which could give the grade away.
            data = [
                {"image": path, "photo": key, **more.get(key, {})} for key, path in paths.items()
            ]
            if data:
                queue.create_tasks(data)
                mark("sent_to", queue.name, [one["photo"] for one in data])
            pushed += len(data)
            shown.update(len(keys))
    return pushed, len(due) - pushed
