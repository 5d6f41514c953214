"""Decodes photos into what a model sees, on all cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from exporters.runtime.detection import Detector
from exporters.runtime.preprocess import UNREADABLE
from exporters.runtime.view import View
from workbench.backbones.spec import Encoder, Finder
from workbench.photos.catalogue import Photo
from workbench.progress import bar
from workbench.project.folder import Project

Item = TypeVar("Item")
Result = TypeVar("Result")
Pixels = NDArray[np.uint8]

BATCH = 16


def in_batches(
    work: Callable[[Item], Result], items: Sequence[Item], what: str
) -> Iterator[list[tuple[Item, Result]]]:
    """Runs `work` on all cores, a batch ahead of the caller."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as workers, bar(what, len(items)) as shown:
        ahead = workers.map(work, items[:BATCH])
        for start in range(0, len(items), BATCH):
            batch = list(zip(items[start : start + BATCH], ahead, strict=True))
            ahead = workers.map(work, items[start + BATCH : start + 2 * BATCH])
            yield batch
            shown.update(len(batch))


def load_detector(project: Project, finder: Finder) -> Detector:
    return Detector((project.folder / "models" / finder.file).read_bytes(), finder.threshold)


def view_of(project: Project, encoder: Encoder) -> View:
    find = load_detector(project, encoder.finder) if encoder.finder else None
    return View(encoder.size, encoder.steps, find)


def decoded(
    project: Project, photos: Sequence[Photo], view: View, what: str
) -> Iterator[dict[str, Pixels]]:
    """Batches of model input by photo key, without the photos that cannot be read now."""

    def load(photo: Photo) -> Pixels | None:
        file = photo.file(project)
        try:
            return view.load(str(file)) if file else None
        except UNREADABLE:
            return None

    for batch in in_batches(load, photos, what):
        yield {photo.key: pixels for photo, pixels in batch if pixels is not None}
