"""A bundle on disk: its manifest, its checksums and its reference photos."""

import hashlib
import json
import os
import sys
from typing import Any, Callable, Dict, Iterator, Sequence

import numpy as np

from .grading import Array, Graded, grade_files
from .view import View

FORMAT = 1
MANIFEST, DETECTOR_FILE = "manifest.json", "detector.onnx"
INPUT, OUTPUT, HEAT_MAPS = "pixels", "probabilities", "heat_maps"
# Largest difference in any probability. Even FP32 allows for another JPEG decoder.
TOLERANCE = {"fp32": 0.05, "fp16": 0.08, "int8": 0.2}
Infer = Callable[[Array], Array]


class Refused(Exception):
    """The bundle or its engine must not be used; the message says why."""


def checksum(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


class Bundle:
    def __init__(self, folder: str) -> None:
        # The real path, so that an update cannot swap files under a running program.
        self.folder = os.path.realpath(folder)
        with open(self.path(MANIFEST), encoding="utf-8") as file:
            self.manifest: Dict[str, Any] = json.load(file)
        self.classes = self.manifest["classes"]
        self.rule = np.array(self.manifest["decision_rule"])
        self.size = (self.manifest["input"]["width"], self.manifest["input"]["height"])

    def path(self, *names: str) -> str:
        return os.path.join(self.folder, *names)

    def view(self) -> View:
        described, find = self.manifest["input"], None
        if "detector_threshold" in described:
            from .detection import Detector

            self.verify([DETECTOR_FILE])
            find = Detector(self.path(DETECTOR_FILE), described["detector_threshold"])
        return View(self.size, described.get("steps", ()), find)

    def graph(self, precision: str) -> str:
        if precision not in self.manifest["graphs"]:
            raise Refused(
                f"This bundle has {', '.join(self.manifest['graphs'])}, and no {precision}."
            )
        return self.path(self.manifest["graphs"][precision])

    def verify(self, names: Sequence[str] = ()) -> None:
        """Checks the named files, or all of them."""
        for name in names or self.manifest["checksums"]:
            path = self.path(name)
            if not os.path.isfile(path) or checksum(path) != self.manifest["checksums"][name]:
                raise Refused(f"{path} is missing or damaged. Copy the bundle again.")

    def grade(self, paths: Sequence[str], infer: Infer) -> Iterator[Graded]:
        def report(path: str, why: str) -> None:
            print(f"Not graded: {path}: {why}", file=sys.stderr)

        return grade_files(paths, self.view(), infer, report)

    def check(self, infer: Infer, precision: str) -> None:
        """Grades the reference photos from their files, which tests the preprocessing too."""
        references = self.manifest["references"]
        # Without the detector, where a borderline box could come and go with the JPEG decoder.
        view = View(self.size, self.manifest["input"].get("steps", ()))
        found = infer(np.stack([view.load(self.path(one["file"])) for one in references]))
        for one, shares in zip(references, found):
            gap = np.abs(shares - np.array(one[precision])).max()
            if not gap <= TOLERANCE[precision]:
                raise Refused(
                    f"At {precision}, {one['file']} is off by {gap:.3f}, and the limit is "
                    f"{TOLERANCE[precision]}. Try a higher --precision."
                )


def point_link(link: str, target: str) -> None:
    """Switches a symbolic link in one step, so that readers see the old bundle or the new."""
    fresh = f"{link}.{os.getpid()}"
    os.symlink(target, fresh, target_is_directory=True)
    os.replace(fresh, link)


def as_command(main: Callable[[str], None], folder: str) -> None:
    try:
        main(folder)
    except (Refused, OSError, ValueError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
