"""Prints the latency from file to label, at batch 1 and 12, as JSON."""

import argparse
import csv
import itertools
import json
import os
import time
from typing import Dict, List, Optional, Tuple

import numpy as np

from . import engines
from .bundle import TOLERANCE, Bundle, Infer
from .grading import BATCH, grade_rows, photo_paths

STAGES = ("preprocess", "inference", "postprocess", "total")


def main(folder: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="default: the reference photos")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--precision", choices=list(TOLERANCE))
    parser.add_argument("--table", help="a CSV file to add a row to, for `workbench sweep`")
    options = parser.parse_args()
    bundle = Bundle(folder)
    paths = photo_paths(options.paths or [bundle.path("references")])
    backend, found = timings(bundle, paths, [1, BATCH], options.repeats, options.precision)
    print(json.dumps({"backend": backend, "median_ms_per_photo_by_batch": found}, indent=2))
    if options.table:
        header = [] if os.path.exists(options.table) else [["model", "ms", "backend"]]
        row = [bundle.manifest["model"]["id"], found[str(BATCH)]["total"], backend]
        with open(options.table, "a", newline="") as file:
            csv.writer(file).writerows(header + [row])


def timings(
    bundle: Bundle,
    paths: List[str],
    sizes: List[int],
    repeats: int,
    precision: Optional[str] = None,
) -> Tuple[str, Dict[str, Dict[str, float]]]:
    """The backend's name, and milliseconds a photo by batch size and stage."""
    infer, backend = engines.best_backend(bundle, precision)
    return backend, {str(size): _time(bundle, infer, paths, size, repeats) for size in sizes}


def _time(
    bundle: Bundle, infer: Infer, paths: List[str], size: int, repeats: int
) -> Dict[str, float]:
    source, view, laps = itertools.cycle(paths), bundle.view(), []
    for _ in range(max(repeats, 1) + 1):  # The first lap warms up.
        batch = list(itertools.islice(source, size))
        marks = [time.perf_counter()]
        pixels = np.stack([view.load(path) for path in batch])
        marks.append(time.perf_counter())
        probabilities = infer(pixels)
        marks.append(time.perf_counter())
        list(grade_rows(zip(batch, probabilities), bundle.classes, bundle.rule))
        marks.append(time.perf_counter())
        laps.append(np.append(np.diff(marks), marks[-1] - marks[0]))
    return dict(zip(STAGES, np.round(1000 * np.median(laps[1:], axis=0) / size, 2).tolist()))
