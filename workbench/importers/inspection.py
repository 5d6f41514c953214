"""Reads one photo file: its identity, its capture time, its quality and its model input."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from exporters.runtime import preprocess
from exporters.runtime.screening import quality
from exporters.runtime.view import View

MAX_BYTES = 2 * 2**30
STRIP = 512
THUMBNAIL = 16
MEAN_GAP, LARGEST_GAP = 1.5, 12
"""Of 255. Saving at JPEG quality 50, or at half the size, stays within them on real photos."""
JPEG_MARKER = re.compile(rb"\xff([^\x00\xff\xd0-\xd7])")
START_OF_SCAN, END_OF_IMAGE, COMMENT = 0xDA, 0xD9, 0xFE


@dataclass(frozen=True)
class Inspected:
    id: str
    orientation: int
    taken: float | None
    camera: str | None
    sharpness: float
    brightness: float
    thumbnail: bytes
    """Enough to know the picture again after it was saved anew."""
    pixels: NDArray[np.uint8]


def inspect(path: Path, view: View) -> Inspected:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"over the limit of {MAX_BYTES // 2**30} GiB")
    digest = hashlib.sha256()
    with preprocess.open_photo(path) as image:
        exif = image.getexif()
        taken, camera = _capture_time(exif), _camera(exif)
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        is_jpeg = image.format in ("JPEG", "MPO")
        for part in [_jpeg_picture(path.read_bytes())] if is_jpeg else _decoded_picture(image):
            digest.update(part)
        pixels = view.of(image)
    sharpness, brightness = quality(pixels)
    name = digest.hexdigest()[:24]
    turn = orientation if isinstance(orientation, int) else 1
    thumbnail = Image.fromarray(pixels).resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)
    return Inspected(name, turn, taken, camera, sharpness, brightness, thumbnail.tobytes(), pixels)


def same_picture(one: bytes, other: bytes) -> bool:
    """Whether two thumbnails differ by no more than compressing, resizing or turning would make."""
    first, second = (
        np.frombuffer(thumbnail, np.uint8).reshape(THUMBNAIL, THUMBNAIL, 3).astype(int)
        for thumbnail in (one, other)
    )
    gaps = (np.abs(np.rot90(first, turns) - second) for turns in range(4))
    return any(gap.mean() <= MEAN_GAP and gap.max() <= LARGEST_GAP for gap in gaps)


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
    """Seconds on the camera's own clock. Editors rewrite `DateTime`, so it comes last."""
    details, tags = exif.get_ifd(ExifTags.IFD.Exif), ExifTags.Base
    texts = details.get(tags.DateTimeOriginal), details.get(tags.DateTimeDigitized)
    for text in (*texts, exif.get(tags.DateTime)):
        with suppress(ValueError):
            time = datetime.strptime(str(text)[:19], "%Y:%m:%d %H:%M:%S")
            return time.replace(tzinfo=UTC).timestamp()
    return None


def _camera(exif: Image.Exif) -> str | None:
    """Such as "Apple iPhone 13". Some makers repeat their name in the model's."""
    make, model = (
        re.findall(r"[!-~]+", text) if isinstance(text := exif.get(tag), str) else []
        for tag in (ExifTags.Base.Make, ExifTags.Base.Model)
    )
    repeated = make and model and make[0].casefold() == model[0].casefold()
    return " ".join(model if repeated else make + model)[:100] or None
