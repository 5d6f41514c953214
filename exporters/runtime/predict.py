"""Grades photos, folders or a camera's frames into a CSV file."""

import argparse
import datetime
import itertools
import os
import signal
import sys
from typing import Any, List, Optional

from . import camera, engines, preprocess
from .bundle import MANIFEST, TOLERANCE, Bundle, Refused
from .grading import CANNOT_GRADE, Pipeline, photo_paths, write_csv
from .receipts import may_replace, write_receipt


def main(folder: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", metavar="PATH")
    parser.add_argument("--out", required=True, help="the CSV file to write")
    parser.add_argument("--force", action="store_true", help="replace a file that it did not write")
    parser.add_argument("--camera", help="a number, csi:N, a video file or a GStreamer pipeline")
    parser.add_argument("--frames", type=int, help="stop after so many; by default at Ctrl-C")
    parser.add_argument("--precision", choices=list(TOLERANCE))
    options = parser.parse_args()
    if bool(options.paths) == (options.camera is not None):
        parser.error("give either photos or --camera")
    bundle, paths = Bundle(folder), photo_paths(options.paths)
    _check_output(bundle, options.out, options.force)
    pipeline, backend = engines.best_pipeline(bundle, options.precision)
    if options.paths:
        rows = [bundle.grades.row(one) for one in pipeline.grade_files(paths, _report)]
    else:
        rows = _watch(bundle, pipeline, options.camera, options.frames)
    if not rows:
        raise Refused("No photo could be read.")
    _check_output(bundle, options.out, options.force)  # Somebody may have saved there meanwhile.
    write_csv(options.out, [bundle.grades.header] + rows)
    write_receipt(options.out, "predict")
    refused = sum(row[1] == CANNOT_GRADE for row in rows)
    print(
        f"Graded {len(rows) - refused} and refused {refused}, into {options.out} with {backend}.",
        file=sys.stderr,
    )


def _check_output(bundle: Bundle, out: str, force: bool) -> None:
    own = [bundle.path(name) for name in [MANIFEST] + list(bundle.manifest["checksums"])]
    if os.path.isdir(out) or preprocess.is_photo(out) or os.path.realpath(out) in own:
        raise Refused(f"{out} is a folder, a photo or a part of the bundle. Name a .csv file.")
    if os.path.splitext(out)[1].lower() not in (".csv", ".txt", ""):
        raise Refused(f"predict.py writes .csv files; got {out}. Change its ending.")
    if not (force or may_replace(out, "predict")):
        raise Refused(
            f"{out} exists, and is not predict.py's own unedited table. Name another file, or "
            "pass --force to replace it."
        )


def _report(path: str, why: str) -> None:
    print(f"Not read: {path}: {why}", file=sys.stderr)


def _watch(bundle: Bundle, pipeline: Pipeline, source: str, count: Optional[int]) -> List[Any]:
    """Until the frames end, Ctrl-C, or a service manager's stop."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rows = []
    try:
        for frame in itertools.islice(camera.frames(source), count):
            taken = datetime.datetime.now().isoformat()
            (graded,) = pipeline.grade([taken], [pipeline.view.with_quality(frame)])
            rows.append(bundle.grades.row(graded))
            print(*rows[-1][:3], graded.flag, flush=True)
    except KeyboardInterrupt:
        pass
    return rows
