"""Decodes photos into what a model sees, on all cores."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from exporters.runtime.detection import Detector
from exporters.runtime.preprocess import UNREADABLE
from exporters.runtime.view import View
from workbench.features.spec import Encoder, Finder
from workbench.store.photos import Photo
from workbench.store.project import Project
from workbench.support.parallel import in_batches

Pixels = NDArray[np.uint8]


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
