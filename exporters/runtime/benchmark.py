"""Prints the latency from file to label, at batch 1 and 12, as JSON."""

import argparse
import csv
import itertools
import json
import os
import time
from typing import Dict, List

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
    infer, backend = engines.best_backend(bundle, options.precision)
    timings = {str(size): _time(bundle, infer, paths, size, options.repeats) for size in (1, BATCH)}
    print(json.dumps({"backend": backend, "median_ms_per_photo_by_batch": timings}, indent=2))
    if options.table:
        header = [] if os.path.exists(options.table) else [["model", "ms", "backend"]]
        row = [bundle.manifest["model"]["id"], timings[str(BATCH)]["total"], backend]
        with open(options.table, "a", newline="") as file:
            csv.writer(file).writerows(header + [row])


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
