"""Reads one photo file: its identity, its capture time, its quality and its model input."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from exporters.runtime import preprocess
from exporters.runtime.view import View

MAX_BYTES = 2 * 2**30
STRIP = 512
JPEG_MARKER = re.compile(rb"\xff([^\x00\xff\xd0-\xd7])")
START_OF_SCAN, END_OF_IMAGE, COMMENT = 0xDA, 0xD9, 0xFE


@dataclass(frozen=True)
class Inspected:
    id: str
    orientation: int
    taken: float | None
    sharpness: float
    brightness: float
    pixels: NDArray[np.uint8]


def inspect(path: Path, view: View) -> Inspected:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"over the limit of {MAX_BYTES // 2**30} GiB")
    digest = hashlib.sha256()
    with preprocess.open_photo(path) as image:
        exif = image.getexif()
        taken = _capture_time(exif)
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        is_jpeg = image.format in ("JPEG", "MPO")
        for part in [_jpeg_picture(path.read_bytes())] if is_jpeg else _decoded_picture(image):
            digest.update(part)
        pixels = view.of(image)
    grey = pixels[..., 1].astype(np.float32)
    bends = np.abs(np.diff(grey, 2, axis=0)[:, 2:]) + np.abs(np.diff(grey, 2, axis=1)[2:])
    # The sharpest hundredth, so that a sharp leaf on a blurred background counts as sharp.
    sharpness = float(np.quantile(bends, 0.99) / (grey.std() + 5))
    name = digest.hexdigest()[:24]
    turn = orientation if isinstance(orientation, int) else 1
    return Inspected(name, turn, taken, sharpness, float(pixels.mean()) / 255, pixels)


def _jpeg_picture(content: bytes) -> bytes:
    """The first picture's compressed data, without the metadata that editors rewrite."""
    parts, position = [], 2
    while (found := JPEG_MARKER.search(content, position)) and found[1][0] != END_OF_IMAGE:
        marker = found[1][0]
        position = found.end() + int.from_bytes(content[found.end() : found.end() + 2])
        if marker == START_OF_SCAN and (following := JPEG_MARKER.search(content, position)):
            position = following.start()
        if marker != COMMENT and not 0xE0 <= marker <= 0xEF:
            parts.append(content[found.start() : position])
    return b"".join(parts)


def _decoded_picture(image: Image.Image) -> Iterator[bytes]:
    """In strips, so that a huge photo is not held twice."""
    yield repr((image.size, image.mode, image.getpalette())).encode()
    for top in range(0, image.height, STRIP):
        yield image.crop((0, top, image.width, min(top + STRIP, image.height))).tobytes()


def _capture_time(exif: Image.Exif) -> float | None:
    """Seconds on the camera's own clock."""
    text = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    try:
        return datetime.strptime(str(text), "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
