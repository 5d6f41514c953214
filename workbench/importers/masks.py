"""Turns a folder of masks, named as their photos, into a few marks for each."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps
from scipy import ndimage

from exporters.runtime.preprocess import UNREADABLE, is_photo, open_photo, walk
from workbench.importers.dataset_names import match_names
from workbench.store.answers import Mark
from workbench.store.photos import Photo, photos_by_id
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError, listed
from workbench.support.progress import track

MARKS = 3
"""A photo's marks, each in one of its largest patches of damage."""
MOST_CLASSES = 16
"""More values than this come from soft edges or from JPEG, and not from classes."""
SHAPE_SLACK = 0.03


def read_masks(
    project: Project, folder: Path, value: int | None
) -> tuple[dict[str, list[Mark]], list[str]]:
    """Damage is whatever is not black or, in masks with several classes, has the `value`."""
    paths = [Path(path) for path in walk(str(folder)) if is_photo(path)]
    if not paths:
        raise WorkbenchError(f"{folder} has neither masks nor YOLO's .txt files.")
    names = [path.relative_to(folder).with_suffix("").as_posix() for path in paths]
    ids, unmatched = match_names(project, names, folder)
    photos = {photo.id: photo for photo in photos_by_id(project, ids.values(), with_removed=True)}
    marks: dict[str, list[Mark]] = {}
    problems, levels = [], set[int]()
    for position, key in track(ids.items(), "Reading masks", len(ids)):
        try:
            damage = _damage(_values(project, paths[position], photos[key]), value, levels)
        except UNREADABLE as error:
            problems.append(f"{paths[position]}: {error}")
        else:
            marks.setdefault(key, []).extend(points_inside(damage))
    if len(levels) > 1:
        shown = ", ".join(map(str, sorted(levels)[:MOST_CLASSES]))
        problems.insert(
            0, f"the masks have the values {shown}; name the damage's with --mask-value"
        )
    if problems:
        raise WorkbenchError(f"Nothing was imported from {folder}:{listed(problems)}")
    if marks and not any(marks.values()):
        raise WorkbenchError(f"No mask in {folder} shows damage. Check --mask-value.")
    return marks, unmatched


def points_inside(damage: NDArray[np.bool_]) -> list[Mark]:
    """The point farthest from each patch's edge, since a ring's centre lies outside it."""
    patches, _ = ndimage.label(damage)
    areas, bounds = np.bincount(patches.ravel())[1:], ndimage.find_objects(patches)
    points = []
    for index in np.argsort(-areas, kind="stable")[:MARKS]:
        rows, columns = bounds[index]
        depth = ndimage.distance_transform_edt(np.pad(patches[rows, columns] == index + 1, 1))
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        x = (columns.start + column - 0.5) / damage.shape[1]
        y = (rows.start + row - 0.5) / damage.shape[0]
        points.append((round(float(x), 5), round(float(y), 5)))
    return points


def _values(project: Project, path: Path, photo: Photo) -> NDArray[np.integer]:
    """A palette's indices, grey levels, or the brightness of colours."""
    with open_photo(path) as image:
        upright = ImageOps.exif_transpose(image)
    if (shape := _upright_shape(project, photo)) and (
        abs(upright.width / upright.height / shape - 1) > SHAPE_SLACK
    ):
        raise ValueError("its shape is not that of the upright photo")
    if upright.mode in ("P", "L") or upright.mode.startswith("I"):
        return np.asarray(upright)
    black = Image.new("RGBA", upright.size, "black")
    return np.asarray(Image.alpha_composite(black, upright.convert("RGBA")).convert("L"))


def _upright_shape(project: Project, photo: Photo) -> float | None:
    if not (file := photo.file(project)):
        return None
    with open_photo(file) as image:
        on_its_side = (
            image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        )
        return image.height / image.width if on_its_side else image.width / image.height


def _damage(values: NDArray[np.integer], value: int | None, levels: set[int]) -> NDArray[np.bool_]:
    """Adds the classes that it meets to `levels`, unless the damage's is known."""
    damage: NDArray[np.bool_]
    found = np.flatnonzero(np.bincount(values.ravel()))
    if value is not None:
        damage = values == value
    elif len(found) > MOST_CLASSES:
        damage = values > found[-1] / 2
        if np.mean((values > found[-1] / 4) & (values < found[-1] * 3 / 4)) > 0.1:
            raise ValueError("it is no mask: much of it is neither black nor white")
    else:
        levels.update(found[found > 0].tolist())
        damage = values > 0
    return damage
