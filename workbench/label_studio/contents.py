"""Uploads what a task shows, and keeps the tasks that wait up to date."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

from workbench.importers.annotations import Task
from workbench.label_studio.queues import Queue, Queues
from workbench.label_studio.view import inline, task_data
from workbench.store.photos import Photo, photos_by_id
from workbench.store.splits import trainable
from workbench.support.pictures import as_jpeg, as_seen, picture, with_heat
from workbench.support.progress import bar

RATER_SIDE, HEAT_SIDE = 3072, 400
CHUNK = 20
Data = dict[str, Any]


class Contents:
    """The data of tasks, by photo. A picture that is on the server already is used again."""

    def __init__(
        self,
        queues: Queues,
        tasks: Sequence[Task],
        marked: Collection[str] = (),
        reasons: Mapping[str, str] | None = None,
    ) -> None:
        """Raters are asked to point on the `marked` photos. Only reviews have `reasons`."""
        self._queues, self._project, self._reasons = queues, queues.studio.project, reasons
        self._marked = {photo.id for photo in trainable(photos_by_id(self._project, marked))}
        self._known = {task.photo_id: task.data for task in tasks if self._loads(task)}
        self.uploaded: set[str] = set()
        self.unreadable: set[str] = set()

    def _loads(self, task: Task) -> bool:
        """Pictures go with the project that held them, and move with the server's prefix."""
        is_newer = datetime.fromisoformat(task.updated_at) >= self._queues.shared.created
        return is_newer and str(task.data.get("image")).startswith(self._queues.studio.files)

    def chunks(self, photo_ids: Sequence[str]) -> Iterator[dict[str, Data]]:
        """A few at a time, so that raters can start. Unreadable photos are left out."""
        with bar("Sending", len(photo_ids)) as shown:
            for start in range(0, len(photo_ids), CHUNK):
                keys = photo_ids[start : start + CHUNK]
                self._upload([key for key in keys if key not in self._known])
                if found := {key: self._data(key) for key in keys if key in self._known}:
                    yield found
                shown.update(len(keys))

    def refresh(self, queue: Queue, tasks: Sequence[Task]) -> None:
        self._upload([task.photo_id for task in tasks if task.photo_id not in self._known])
        for task in tasks:
            if task.photo_id in self._known and task.data != self._data(task.photo_id):
                queue.change_task(task, data=self._data(task.photo_id))

    def _data(self, key: str) -> Data:
        known = self._known[key]
        return known | task_data(key, known["image"], self._queues.choices, key in self._marked)

    def _upload(self, photo_ids: Sequence[str]) -> None:
        photos, holder = photos_by_id(self._project, photo_ids), self._queues.shared

        def rater_copy(photo: Photo) -> bytes | None:
            image = picture(photo.file(self._project), RATER_SIDE)
            return as_jpeg(image) if image else None

        sent = []
        with ThreadPoolExecutor(2) as workers:
            for photo, jpeg in zip(photos, workers.map(rater_copy, photos), strict=True):
                if jpeg:
                    self._known[photo.id] = {"image": holder.upload(photo.id, jpeg)}
                    self.uploaded.add(photo.id)
                    sent.append(photo)
                else:
                    self.unreadable.add(photo.id)
        if self._reasons is not None:
            for key, (says, heat) in self._model_views(sent).items():
                note = f"Please settle this: {self._reasons[key]}.{says}"
                self._known[key] |= {"note": note, "heat": heat}

    def _model_views(self, photos: list[Photo]) -> dict[str, tuple[str, str]]:
        """The model's grade and heat map. Audit photos must be graded blind to it."""
        views = dict.fromkeys((photo.id for photo in photos), ("", "<span></span>"))
        project, shown = self._project, trainable(photos)
        if not (shown and project.settings.raters.show_model and project.recall("model")):
            return views
        from workbench.features.decoding import view_of
        from workbench.models.heat import heat_maps
        from workbench.models.storing import load_model

        model = load_model(project)
        # A model that was fitted on the doubted label only repeats it.
        chances = model.probabilities(project, shown) | model.fairly_held_out
        labels = model.decide([chances[photo.id] for photo in shown]).tolist()
        heat, view = heat_maps(project, model, shown, labels), view_of(project, model.encoder)
        for photo, label in zip(shown, labels, strict=True):
            if image := as_seen(photo.file(project), view, HEAT_SIDE):
                tinted = as_jpeg(with_heat(image, heat[photo.id]))
                path = self._queues.shared.upload("heat", tinted)
                views[photo.id] = f" The model says {model.classes[label]}.", inline(path)
        return views
