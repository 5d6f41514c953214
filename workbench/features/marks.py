"""Where a rater's marks lie in what a model sees."""

from collections.abc import Mapping, Sequence

import numpy as np

from active_learning.arrays import Floats
from exporters.runtime.preprocess import UNREADABLE, open_photo, upright
from workbench.features.spec import Encoder
from workbench.store.answers import Mark
from workbench.store.photos import Photo, out_of_reach
from workbench.store.project import Project
from workbench.store.shapes import add_shapes, known_shapes

CROPPING_STEPS = {"leaf-crop", "detector"}


def takes_marks(project: Project, encoder: Encoder) -> bool:
    """Marks teach an area, which needs ordered grades and the whole photo."""
    return project.scale.ordered and CROPPING_STEPS.isdisjoint(encoder.steps)


def shapes_of(project: Project, photos: Sequence[Photo]) -> dict[str, tuple[int, int]]:
    """The upright width and height, by photo id."""
    known, new = known_shapes(project), {}
    for photo in photos:
        if photo.key not in known:
            try:
                with open_photo(photo.file(project) or "") as image:
                    long_side, short_side = max(image.size), min(image.size)
                    small = upright(image, 64, 64)
                    is_portrait = small.height > small.width
            except UNREADABLE:
                raise out_of_reach([photo]) from None
            new[photo.key] = (short_side, long_side) if is_portrait else (long_side, short_side)
    if new:
        add_shapes(project, new)
    known |= new
    return {photo.id: known[photo.key] for photo in photos}


def marks_in_view(
    project: Project, photos: Sequence[Photo], marks: Mapping[str, Sequence[Mark]]
) -> dict[int, Floats]:
    """By place in `photos`. The model sees a portrait turned a quarter anticlockwise."""
    shapes, found = shapes_of(project, [photo for photo in photos if photo.id in marks]), {}
    for row, photo in enumerate(photos):
        if photo.id in marks:
            (x, y), (width, height) = np.transpose(marks[photo.id]), shapes[photo.id]
            found[row] = np.c_[y, 1 - x] if height > width else np.c_[x, y]
    return found
