"""Finds photo files, and decodes them upright and in sRGB."""

import io
import itertools
import os
import threading
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from typing import Any, Iterator

import numpy as np
from PIL import Image, ImageCms

from . import old_pillow
from .bit_depth import eight_bit

try:
    import pillow_heif
except ImportError:  # Optional on the device, where HEIC files are then reported as unreadable.
    pass
else:
    pillow_heif.register_heif_opener()

JPEG_SUFFIXES, HEIF_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".mpo"), (".heic", ".heif", ".hif")
SUFFIXES = JPEG_SUFFIXES + HEIF_SUFFIXES + (".png", ".tif", ".tiff", ".webp", ".bmp")
# Thumbnails, bins and snapshots, as Synology, QNAP and Windows keep them beside the photos.
SYSTEM_FOLDERS = ("@eadir", "#recycle", "#snapshot", "@recycle", "$recycle.bin", "__macosx")
HUGE_PIXELS, MAX_PIXELS = 50 * 10**6, 300 * 10**6
_ONE_HUGE_PHOTO = threading.RLock()
NEAREST, BICUBIC = 0, 3  # Pillow's own names differ between the versions that Jetsons have.
# Pillow reports a damaged file as any of these.
UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)

Image.MAX_IMAGE_PIXELS = None  # `open_photo` has its own limit, above any phone's.


def is_photo(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def is_bundle(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "runtime", "bundle.py"))


def walk(path: str) -> Iterator[str]:
    """The file itself, or the visible files below a folder, in order. Link loops are safe."""
    if not os.path.isdir(path):
        yield path
    visited = set()
    for folder, folders, names in os.walk(path, followlinks=True):
        if os.path.realpath(folder) in visited:
            folders.clear()
            continue
        visited.add(os.path.realpath(folder))
        left_out = SYSTEM_FOLDERS + (("references",) if is_bundle(folder) else ())
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and name.lower() not in left_out
        )
        for name in sorted(names):
            if not name.startswith("."):
                yield os.path.join(folder, name)


@contextmanager
def open_photo(source: Any) -> Iterator[Image.Image]:
    """Reads the header only. Huge photos that must be decoded whole take turns, to save memory."""
    try:
        image = Image.open(source)
    except OSError as error:
        if not old_pillow.is_unknown_format(error):
            raise
        raise ValueError("not a photo in a known format, or empty") from None
    with closing(image), ExitStack() as turn:
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"over the limit of {MAX_PIXELS // 10**6} megapixels")
        shrinks = image.format in ("JPEG", "MPO") and not image.info.get("progressive")
        if image.width * image.height > HUGE_PIXELS and not shrinks:
            turn.enter_context(_ONE_HUGE_PHOTO)
        yield image


def upright(image: Image.Image, long_side: int, short_side: int) -> Image.Image:
    """RGB, turned as its EXIF says, and decoded at the smallest size that covers the sides."""
    wide = image.width >= image.height
    if image.format in ("JPEG", "MPO"):  # A HEIC file's draft is its thumbnail, another picture.
        image.draft("RGB", (long_side, short_side) if wide else (short_side, long_side))
    profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
    image = _rgb(old_pillow.exif_transpose(eight_bit(image)))
    shrink = min(max(image.size) // long_side, min(image.size) // short_side) // 2
    if shrink > 1:
        image = old_pillow.reduce(image, shrink)
    # Phones tag wide-gamut colour, and symptoms are colours.
    transform = _to_srgb(profile) if profile else None
    if transform is not None:
        ImageCms.applyTransform(image, transform, inPlace=True)
    return image


def on_long_side(image: Image.Image) -> Image.Image:
    return image.rotate(90, expand=True) if image.height > image.width else image


def _rgb(image: Image.Image) -> Image.Image:
    if "A" in image.mode or "transparency" in image.info:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes) -> Any:
    """None if it would change nothing. Names cannot tell: Samsung's P3 has "sRGB" in its name."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), "RGB", "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None  # A damaged profile is no reason to lose the photo.
    colours = np.array([list(itertools.product((40, 120, 200), repeat=3))], np.uint8)
    moved = np.asarray(ImageCms.applyTransform(Image.fromarray(colours), transform), int) - colours
    return transform if np.abs(moved).max() > 2 else None
