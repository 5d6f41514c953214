"""What the model in use believes about every photo. It is cached, so that summaries are quick."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from active_learning.arrays import Bools, Floats
from workbench.features.embedding import Embedder
from workbench.models.model import Model
from workbench.models.screening import refused
from workbench.models.storing import load_model
from workbench.store.checks import Listed
from workbench.store.photos import photo_sample, photos_by_id
from workbench.store.project import Project
from workbench.store.versions import stored_model, versions
from workbench.support.files import write_whole


@dataclass(frozen=True)
class Beliefs:
    model: int | None
    probabilities: Floats
    """NaN where there are none. A photo that trained the model has its held-out ones."""
    refused: Bools


def beliefs_about(
    project: Project, photos: Sequence[Listed], at_most: int | None = None
) -> Beliefs:
    """With `at_most`, the model runs only on a random sample of that size."""
    probabilities = np.full((len(photos), len(project.scale.classes)), np.nan, np.float32)
    turned_down = np.zeros(len(photos), bool)
    number = next((one.id for one in versions(project) if one.current), None)
    if number is None or not photos:
        return Beliefs(None, probabilities, turned_down)
    model = load_model(project, number)
    if [project.scale.number(name) for name in model.classes] != list(range(len(probabilities[0]))):
        return Beliefs(None, probabilities, turned_down)

    beliefs = Beliefs(number, probabilities, turned_down)
    name = f"{number}-{stored_model(project, number).file}.npz"
    path, rows = (
        project.subfolder("cache", "beliefs") / name,
        {p.id: n for n, p in enumerate(photos)},
    )
    keys = np.array([photo.key for photo in photos], "S")
    _read(path, keys, beliefs)
    missing = {photos[int(row)].id for row in np.flatnonzero(np.isnan(probabilities[:, 0]))}
    if at_most and len(photos) > at_most:
        missing &= {photo.id for photo in photo_sample(project, at_most)}
    if missing and _compute(project, model, {key: rows[key] for key in missing}, beliefs):
        _write(path, keys, beliefs)
    for key, held_out in model.held_out.items():
        if key in rows and not np.isnan(probabilities[rows[key], 0]):
            probabilities[rows[key]] = held_out
    return beliefs


def _compute(project: Project, model: Model, rows: dict[str, int], beliefs: Beliefs) -> bool:
    """Fills in those rows that can be had, and says whether there were any."""
    photos = photos_by_id(project, rows)
    if not any(Embedder(project, model.encoder).chunks(photos)):
        return False  # Their drive is away. The checks still speak for them.
    found = model.probabilities(project, photos)
    for key, row in found.items():
        beliefs.probabilities[rows[key]] = row
    for key in refused(project, beliefs.model, [photo for photo in photos if photo.id in found]):
        beliefs.refused[rows[key]] = True
    return True


def _read(path: Path, keys: np.ndarray, beliefs: Beliefs) -> None:
    try:
        with np.load(path) as kept:
            _, here, there = np.intersect1d(keys, kept["keys"], True, return_indices=True)
            probabilities, turned_down = kept["probabilities"][there], kept["refused"][there]
    except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error:
        return  # Missing or damaged, so it is computed again.
    beliefs.probabilities[here], beliefs.refused[here] = probabilities, turned_down


def _write(path: Path, keys: np.ndarray, beliefs: Beliefs) -> None:
    content = io.BytesIO()
    np.savez(content, keys=keys, probabilities=beliefs.probabilities, refused=beliefs.refused)
    write_whole(path, content.getvalue())
    for other in set(path.parent.glob("*.npz")) - {path}:
        other.unlink(missing_ok=True)
