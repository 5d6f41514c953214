"""From photo files to the table of grades, with any backend."""

import csv
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from . import preprocess
from .screening import REFUSALS, Screen
from .values import value_and_range
from .view import View

Array = Any  # NumPy's typed arrays need a newer Python than a Jetson TX2 has.
Infer = Callable[[Array], Tuple[Array, Array]]
"""From a batch of views to their probabilities and their features."""
Seen = Tuple[Array, Tuple[float, float]]
"""What `View.with_quality` gives."""
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
BATCH = 12
NOTHING_HERE, CANNOT_GRADE = "nothing here", "cannot grade"


class Graded(NamedTuple):
    file: str
    probabilities: Optional[Array]
    """None where the detector found nothing."""
    flag: str = ""


class Grades(NamedTuple):
    """How probabilities become a row of the table."""

    classes: Sequence[str]
    rule: Array
    edges: Sequence[float] = ()
    """Of the bands, on a numeric scale."""
    unit: str = ""

    @property
    def header(self) -> List[str]:
        numbers = ["value", "low", "high"] if self.edges else []
        probabilities = ["p_" + name for name in self.classes]
        return ["file", "label", "confidence"] + probabilities + numbers + ["flag"]

    def row(self, graded: Graded) -> List[Any]:
        file, probabilities, flag = graded
        if probabilities is None or flag in REFUSALS:
            name = CANNOT_GRADE if flag in REFUSALS else NOTHING_HERE
            return [file, name] + [""] * (len(self.header) - 3) + [flag]
        label = int((probabilities @ self.rule).argmax())
        cells = [round(float(one), 4) for one in probabilities]
        if self.edges:
            values = value_and_range(probabilities, self.edges, self.unit)[0].tolist()
            cells += [int(one) if self.unit == "count" else round(one, 2) for one in values]
        return [file, self.classes[label], cells[label], *cells, flag]


def photo_paths(paths: Iterable[str]) -> List[str]:
    """The named files, and the photos below the named folders."""
    found = []
    for path in paths:
        if not os.path.exists(path):
            raise FileNotFoundError(f"{path} does not exist")
        found += [
            name for name in preprocess.walk(path) if name == path or preprocess.is_photo(name)
        ]
    return list(dict.fromkeys(found))


class Pipeline(NamedTuple):
    view: View
    infer: Infer
    screen: Screen

    def load(self, path: str) -> Seen:
        with preprocess.open_photo(path) as image:
            return self.view.with_quality(image)

    def grade_files(
        self, paths: Sequence[str], on_unreadable: Callable[[str, str], None]
    ) -> Iterator[Graded]:
        """Each readable photo, in order. Decoding runs one batch ahead."""
        with ThreadPoolExecutor(os.cpu_count()) as workers:

            def decode(start: int) -> List[Tuple[str, Any]]:
                batch = paths[start : start + BATCH]
                return [(path, workers.submit(self.load, path)) for path in batch]

            ahead = decode(0)
            for start in range(0, len(paths), BATCH):
                current, ahead = ahead, decode(start + BATCH)
                names, seen = [], []
                for path, decoded in current:
                    try:
                        seen.append(decoded.result())
                        names.append(path)
                    except preprocess.UNREADABLE as error:
                        on_unreadable(path, str(error))
                if names:
                    yield from self.grade(names, seen)

    def grade(self, names: Sequence[str], seen: Sequence[Seen]) -> Iterator[Graded]:
        probabilities, features = self.infer(np.stack([pixels for pixels, _ in seen]))
        factor = self.screen.sharpness_factor
        qualities = [(sharpness * factor, brightness) for _, (sharpness, brightness) in seen]
        for at, flag in enumerate(self.screen.flags(qualities, features)):
            if self.view.found_nothing(seen[at][0]):
                # The blank view's features say nothing about the photo.
                yield Graded(names[at], None, self.screen.limits.flaw(*qualities[at]))
            else:
                yield Graded(names[at], probabilities[at], flag)


def write_csv(path: str, rows: Iterable[Sequence[Any]]) -> None:
    """Writes whole or not at all. Text that a spreadsheet would run gets a leading apostrophe."""
    folder, name = os.path.split(os.path.abspath(path))
    os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, f".{name}.partial")
    with open(partial, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([_decoded(as_text(cell)) for cell in row] for row in rows)
    os.replace(partial, path)


def as_text(cell: Any) -> Any:
    return "'" + cell if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def _decoded(cell: Any) -> Any:
    """With no locale, as under cron, Python 3.6 leaves the bytes of a file's name undecoded."""
    if isinstance(cell, str):
        return cell.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    return cell
