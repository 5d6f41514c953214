"""Grades photos, folders or a camera's frames into a CSV file."""

import argparse
import datetime
import itertools
import sys
from typing import Iterator, Optional

from PIL import Image

from . import engines
from .bundle import TOLERANCE, Bundle, Infer, Refused
from .grading import Graded, grade_rows, grade_views, photo_paths, write_csv


def main(folder: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", metavar="PATH")
    parser.add_argument("--out", required=True, help="the CSV file to write")
    parser.add_argument("--camera", help="a camera's number, a video file or a GStreamer pipeline")
    parser.add_argument("--frames", type=int, help="stop after so many; by default at Ctrl-C")
    parser.add_argument("--precision", choices=list(TOLERANCE))
    options = parser.parse_args()
    if bool(options.paths) == (options.camera is not None):
        parser.error("give either photos or --camera")
    bundle, paths = Bundle(folder), photo_paths(options.paths)
    infer, backend = engines.best_backend(bundle, options.precision)
    rows = []
    try:
        if options.paths:
            graded = bundle.grade(paths, infer)
        else:
            graded = _frames(bundle, infer, options.camera, options.frames)
        for row in grade_rows(graded, bundle.classes, bundle.rule):
            rows.append(row)
            if not options.paths:
                print(*row[:3], flush=True)
    except KeyboardInterrupt:
        if options.paths:
            raise
    if len(rows) < 2:
        raise Refused("No photo could be read.")
    write_csv(options.out, rows)
    print(f"Graded {len(rows) - 1} photos into {options.out} with {backend}.", file=sys.stderr)


def _frames(bundle: Bundle, infer: Infer, source: str, count: Optional[int]) -> Iterator[Graded]:
    try:
        import cv2
    except ImportError:
        raise Refused("A camera needs OpenCV. Run: pip install opencv-python-headless") from None
    camera, view = cv2.VideoCapture(int(source) if source.isdigit() else source), bundle.view()
    try:
        for _ in itertools.islice(itertools.count(), count):
            read, frame = camera.read()
            if not read:
                return
            image = Image.fromarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
            yield datetime.datetime.now().isoformat(), grade_views([view.of(image)], view, infer)[0]
    finally:
        camera.release()
