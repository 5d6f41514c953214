"""A bundle on disk: its manifest, its checksums and its reference photos."""

import hashlib
import io
import json
import os
import sys
from typing import Any, Callable, Dict, Optional, Sequence

import numpy as np

from .grading import Grades, Infer
from .screening import Screen, read_screen
from .view import Find, View

FORMAT = 2
MANIFEST, DETECTOR_FILE, SCREEN_FILE = "manifest.json", "detector.onnx", "screen.npy"
INPUT, OUTPUT, HEAT_MAPS, FEATURES = "pixels", "probabilities", "heat_maps", "features"
# Largest difference in any probability. Even FP32 allows for another JPEG decoder.
TOLERANCE = {"fp32": 0.05, "fp16": 0.08, "int8": 0.2}
FOREIGNNESS_TOLERANCE = 0.15
"""Of the distance at which a photo is refused."""
BACKBONE_SCOPES = ("/body/", "/blocks", "/patch_embed")


class Refused(Exception):
    """The bundle or its engine must not be used; the message says why."""


def checksum(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def in_backbone(layer: str) -> bool:
    """Only these layers may lose precision. The head magnifies small differences in features."""
    return any(scope in layer for scope in BACKBONE_SCOPES)


class Bundle:
    def __init__(self, folder: str) -> None:
        # The real path, so that an update cannot swap files under a running program.
        self.folder = os.path.realpath(folder)
        with open(self.path(MANIFEST), encoding="utf-8") as file:
            self.manifest: Dict[str, Any] = json.load(file)
        if self.manifest.get("format") != FORMAT:
            raise Refused(
                f"{self.path(MANIFEST)} has format {self.manifest.get('format')}, and these "
                f"scripts read format {FORMAT}. Export the bundle again, and copy all of it."
            )
        self.classes = self.manifest["classes"]
        self.rule = np.array(self.manifest["decision_rule"])
        self.grades = Grades(self.classes, self.rule, **self.manifest.get("numeric", {}))
        self.size = (self.manifest["input"]["width"], self.manifest["input"]["height"])

    def path(self, *names: str) -> str:
        return os.path.join(self.folder, *names)

    def read(self, name: str) -> bytes:
        """Checked. Backends get bytes, since they cannot open every path that Python can."""
        self.verify([name])
        with open(self.path(name), "rb") as file:
            return file.read()

    def view(self, find: Optional[Find] = None) -> View:
        return View(self.size, self.manifest["input"]["steps"], find)

    def screen(self) -> Screen:
        self.verify([SCREEN_FILE])
        return read_screen(self.path(SCREEN_FILE))

    def graph(self, precision: str) -> bytes:
        if precision not in self.manifest["graphs"]:
            raise Refused(
                f"This bundle has {', '.join(self.manifest['graphs'])}, and no {precision}."
            )
        return self.read(self.manifest["graphs"][precision])

    def verify(self, names: Sequence[str] = ()) -> None:
        """Checks the named files, or all of them."""
        for name in names or self.manifest["checksums"]:
            path = self.path(name)
            if not os.path.isfile(path) or checksum(path) != self.manifest["checksums"][name]:
                raise Refused(f"{path} is missing or damaged. Copy the bundle again.")

    def check(self, infer: Infer, precision: str) -> None:
        """Grades the reference photos from their files, which tests the preprocessing too."""
        # Without the detector, where a borderline box could come and go with the JPEG decoder.
        references, view = self.manifest["references"], self.view()
        found, features = infer(np.stack([view.load(self.path(one["file"])) for one in references]))
        for one, probabilities, distance in zip(
            references, found, self.screen().foreignness(features)
        ):
            expected = one["foreignness"][precision]
            for gap, limit in (
                (np.abs(probabilities - np.array(one[precision])).max(), TOLERANCE[precision]),
                (abs(distance - expected) / max(expected, 1), FOREIGNNESS_TOLERANCE),
            ):
                if not gap <= limit:
                    raise Refused(
                        f"At {precision}, {one['file']} is off by {gap:.3f}, and the limit is "
                        f"{limit}. Try a higher --precision."
                    )


def as_command(main: Callable[[str], None], folder: str) -> None:
    # With no locale, as under cron, Python 3.6 would print nothing but ASCII.
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(stream.buffer, "utf-8", "surrogateescape", line_buffering=True)
        for stream in (sys.stdout, sys.stderr)
    )
    try:
        main(folder)
    except (Refused, OSError, ValueError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
