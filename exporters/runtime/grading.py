"""From photo files to the table of grades, with any backend."""

import csv
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Iterable, Iterator, List, Optional, Sequence, Tuple

import numpy as np

from . import preprocess
from .view import View

Array = Any  # NumPy's typed arrays need a newer Python than a Jetson TX2 has.
Graded = Tuple[str, Optional[Array]]
"""A photo and its class probabilities, or None where the detector found nothing."""
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
BATCH = 12
NOTHING_HERE = "nothing here"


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


def grade_files(
    paths: Sequence[str],
    view: View,
    infer: Callable[[Array], Array],
    on_unreadable: Callable[[str, str], None],
) -> Iterator[Graded]:
    """Each readable photo's path and class probabilities. Decoding runs one batch ahead."""
    with ThreadPoolExecutor(os.cpu_count()) as workers:

        def decode(start: int) -> List[Tuple[str, Any]]:
            batch = paths[start : start + BATCH]
            return [(path, workers.submit(view.load, path)) for path in batch]

        ahead = decode(0)
        for start in range(0, len(paths), BATCH):
            current, ahead = ahead, decode(start + BATCH)
            names, pixels = [], []
            for path, decoded in current:
                try:
                    pixels.append(decoded.result())
                    names.append(path)
                except preprocess.UNREADABLE as error:
                    on_unreadable(path, str(error))
            if names:
                yield from zip(names, grade_views(pixels, view, infer))


def grade_views(pixels: Sequence[Array], view: View, infer: Callable[[Array], Array]) -> Array:
    graded = zip(pixels, infer(np.stack(pixels)))
    return [None if view.found_nothing(one) else shares for one, shares in graded]


def grade_rows(
    graded: Iterable[Graded], classes: Sequence[str], rule: Array
) -> Iterator[List[str]]:
    """The header, then a row per photo."""
    yield ["file", "label", "confidence"] + ["p_" + name for name in classes]
    for path, probabilities in graded:
        if probabilities is None:
            yield [path, NOTHING_HERE] + [""] * (len(classes) + 1)
            continue
        label = int((probabilities @ rule).argmax())
        shares = [f"{share:.4f}" for share in probabilities]
        yield [path, classes[label], shares[label]] + shares


def write_csv(path: str, rows: Iterable[Sequence[Any]]) -> None:
    """Writes whole or not at all. Text that a spreadsheet would run gets a leading apostrophe."""
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    with open(path + ".part", "w", newline="", encoding="utf-8", errors="replace") as file:
        csv.writer(file).writerows([as_text(cell) for cell in row] for row in rows)
    os.replace(path + ".part", path)


def as_text(cell: Any) -> Any:
    return "'" + cell if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
