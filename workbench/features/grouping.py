"""Puts photos into groups, and groups into the audit or the training pool."""

import re

import numpy as np

from active_learning.arrays import numbered, rows_by_group
from active_learning.duplicates import joined, near_duplicates, series
from workbench.features.lookup import updated
from workbench.features.spec import stock_encoder
from workbench.importers.plants import plant_id
from workbench.store.photos import Photo, all_photos
from workbench.store.project import Project
from workbench.store.splits import assign, is_settled


def regroup(project: Project) -> None:
    """Once anything was picked or trained, groups only merge, unless a table corrects a plant."""
    lookup = updated(project, stock_encoder(project), with_graph=True)
    photos = all_photos(project, with_removed=True)
    place = {photo.id: row for row, photo in enumerate(photos)}
    rows = np.array([place[key] for key in lookup.ids(np.arange(len(lookup.keys)))])
    plants = numbered(photo.plant and plant_id(photo.plant) for photo in photos)
    seconds = np.array([photo.taken for photo in photos], dtype=float)
    twins = np.full(len(photos), -1)
    twins[rows] = near_duplicates(lookup.graph, plants[rows], seconds[rows])
    unnamed = sorted(np.flatnonzero(plants[rows] < 0), key=lambda at: _as_taken(photos[rows[at]]))
    shoots = np.full(len(photos), -1)
    shoots[rows] = series(lookup.index, lookup.graph, np.array(unnamed, dtype=int))
    with project.transaction():
        settled, wrong = is_settled(project), set(project.recall("wrong groups") or [])
        twins = joined(twins, numbered(photo.twin if settled else None for photo in photos))
        kept = (p.group_id if settled and p.group_id not in wrong else None for p in photos)
        groups = joined(twins, plants, shoots, numbered(kept))
        assign(
            project,
            ([photos[row] for row in members] for members in rows_by_group(groups)),
            {photo.id: photos[twin].id for photo, twin in zip(photos, twins, strict=True)},
            wrong,
        )
        project.remember("wrong groups", [])
        project.remember("regroup", False)


def _as_taken(photo: Photo) -> tuple[float, str]:
    """By the camera's clock, or else by its counter in the file name."""
    name = photo.paths[0] if photo.paths else ""
    return photo.taken or 0, re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
