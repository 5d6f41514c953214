"""Runs a detector, or another measurement, on photo files."""

from collections.abc import Callable, Iterator, Sequence

from PIL import Image

from active_learning.arrays import Floats
from exporters.runtime.detection import Detector
from exporters.runtime.preprocess import UNREADABLE, on_long_side, open_photo, upright
from workbench.support.parallel import in_batches


def measure_each[Result](
    measure: Callable[[Image.Image], Result], files: Sequence[str]
) -> Iterator[tuple[str, Result | str]]:
    """Each file's result, or why it cannot be read."""

    def attempt(file: str) -> Result | str:
        try:
            with open_photo(file) as image:
                return measure(image)
        except UNREADABLE as error:
            return str(error)

    for batch in in_batches(attempt, files, "Measuring"):
        yield from batch


def boxes_in(detector: Detector, files: Sequence[str]) -> Iterator[tuple[str, Floats | str]]:
    """Corners as shares of the upright photo, and a score."""

    def find(original: Image.Image) -> Floats:
        image = upright(original, max(detector.size), min(detector.size))
        boxes: Floats = detector(on_long_side(image))
        if image.height > image.width:
            return boxes[:, [3, 0, 1, 2, 4]] * [-1, 1, -1, 1, 1] + [1, 0, 1, 0, 0]
        return boxes

    return measure_each(find, files)
