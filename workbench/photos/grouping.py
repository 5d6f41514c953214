"""Puts photos into groups, and groups into the audit or the training pool."""

import re
from collections.abc import Iterable

import numpy as np

from active_learning.arrays import Ints, rows_by_group
from active_learning.duplicates import joined, near_duplicates, series
from workbench.backbones.features import features_of
from workbench.backbones.spec import stock_encoder
from workbench.photos.catalogue import Photo, all_photos, lot
from workbench.project.folder import Project


def numbered(names: Iterable[str | None]) -> Ints:
    """A number per distinct name, and -1 for None."""
    numbers: dict[str | None, int] = {None: -1}
    return np.array([numbers.setdefault(name, len(numbers) - 1) for name in names], dtype=int)


def regroup(project: Project) -> None:
    """Once anything was picked or trained, groups only merge and never enter the audit."""
    photos = all_photos(project, with_removed=True)  # So that bringing one back leaks nothing.
    embedded = features_of(project, stock_encoder(project), photos)
    place = {photo.id: row for row, photo in enumerate(photos)}
    rows = np.array([place[photo.id] for photo in embedded.photos])
    plants = numbered(photo.plant for photo in photos)
    seconds = np.array([photo.taken for photo in photos], dtype=float)
    twins = np.full(len(photos), -1)
    twins[rows] = near_duplicates(embedded.space.index, plants[rows], seconds[rows])
    unnamed = [row for row, photo in enumerate(embedded.photos) if photo.plant is None]
    unnamed.sort(key=lambda row: _as_taken(embedded.photos[row]))
    shoots = np.full(len(photos), -1)
    shoots[rows] = series(embedded.space.index, np.array(unnamed, dtype=int))
    with project.transaction():
        settled = project.db.execute(
            "SELECT 1 FROM picks UNION ALL SELECT 1 FROM models"
            " UNION ALL SELECT 1 FROM state WHERE key = 'pretrained'"
        ).fetchone()
        twins = joined(twins, numbered(photo.twin if settled else None for photo in photos))
        groups = joined(
            twins, plants, shoots, numbered(p.group_id if settled else None for p in photos)
        )
        exposed = set(project.recall("pretrained") or [])
        for members in rows_by_group(groups):
            name = photos[members[0]].id
            roles = {photos[row].audit for row in members if settled} - {None}
            audit = all(roles) if roles else lot(project, "audit", name) < project.settings.audit
            audit = audit and exposed.isdisjoint(photos[row].id for row in members)
            project.db.executemany(
                "UPDATE photos SET twin = ?, group_id = ?, audit = ? WHERE id = ?",
                [(photos[twins[row]].id, name, audit, photos[row].id) for row in members],
            )
        project.remember("regroup", False)


def _as_taken(photo: Photo) -> tuple[float, str]:
    """By the camera's clock, or else by its counter in the file name."""
    name = photo.paths[0] if photo.paths else ""
    return photo.taken or 0, re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
