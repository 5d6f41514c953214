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
from .bundle import TOLERANCE, Bundle, Refused
from .grading import BATCH, Array, Pipeline, photo_paths

HEADER = ["model", "ms", "backend"]
STAGES = ("preprocess", "inference", "postprocess", "total")


def main(folder: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="default: the reference photos")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--precision", choices=list(TOLERANCE))
    parser.add_argument("--table", help="a CSV file to add a row to, for `workbench sweep`")
    options = parser.parse_args()
    bundle, started = Bundle(folder), bool(options.table) and _is_started(options.table)
    paths = photo_paths(options.paths or [bundle.path("references")])
    backend, found = timings(bundle, paths, [1, BATCH], options.repeats, options.precision)
    print(json.dumps({"backend": backend, "median_ms_per_photo_by_batch": found}, indent=2))
    if options.table:
        header = [] if started else [HEADER]
        row = [bundle.manifest["model"]["id"], found[str(BATCH)]["total"], backend]
        with open(options.table, "a", newline="") as file:
            csv.writer(file).writerows(header + [row])


def _is_started(table: str) -> bool:
    if not os.path.exists(table) or not os.path.getsize(table):
        return False
    with open(table, "rb") as file:
        if file.readline().strip() != ",".join(HEADER).encode():
            raise Refused(f"{table} is not benchmark.py's table. Name another file.")
    return True


def timings(
    bundle: Bundle,
    paths: List[str],
    sizes: List[int],
    repeats: int,
    precision: Optional[str] = None,
) -> Tuple[str, Dict[str, Dict[str, float]]]:
    """The backend's name, and milliseconds a photo by batch size and stage."""
    pipeline, backend = engines.best_pipeline(bundle, precision)
    return backend, {str(size): _time(bundle, pipeline, paths, size, repeats) for size in sizes}


def _time(
    bundle: Bundle, pipeline: Pipeline, paths: List[str], size: int, repeats: int
) -> Dict[str, float]:
    source, laps = itertools.cycle(paths), []
    marks: List[float] = []

    def timed(pixels: Array) -> Tuple[Array, Array]:
        marks.append(time.perf_counter())
        outputs = pipeline.infer(pixels)
        marks.append(time.perf_counter())
        return outputs

    for _ in range(max(repeats, 1) + 1):  # The first lap warms up.
        batch = list(itertools.islice(source, size))
        marks[:] = [time.perf_counter()]
        seen = [pipeline.load(path) for path in batch]
        for graded in pipeline._replace(infer=timed).grade(batch, seen):
            bundle.grades.row(graded)
        marks.append(time.perf_counter())
        laps.append(np.append(np.diff(marks), marks[-1] - marks[0]))
    return dict(zip(STAGES, np.round(1000 * np.median(laps[1:], axis=0) / size, 2).tolist()))
