"""Puts photos into groups, and groups into the audit or the training pool."""

import re

import numpy as np

from active_learning.arrays import numbered, rows_by_group
from active_learning.duplicates import joined, near_duplicates, series
from workbench.features.lookup import updated
from workbench.store.photos import Photo, all_photos, lot
from workbench.store.project import Project


def regroup(project: Project) -> None:
    """Once anything was picked or trained, groups only merge and never enter the audit."""
    lookup, photos = updated(project, with_graph=True), all_photos(project, with_removed=True)
    place = {photo.id: row for row, photo in enumerate(photos)}
    rows = np.array([place[key] for key in lookup.ids(np.arange(len(lookup.keys)))])
    plants = numbered(photo.plant for photo in photos)
    seconds = np.array([photo.taken for photo in photos], dtype=float)
    twins = np.full(len(photos), -1)
    twins[rows] = near_duplicates(lookup.graph, plants[rows], seconds[rows])
    unnamed = sorted(np.flatnonzero(plants[rows] < 0), key=lambda at: _as_taken(photos[rows[at]]))
    shoots = np.full(len(photos), -1)
    shoots[rows] = series(lookup.index, lookup.graph, np.array(unnamed, dtype=int))
    with project.transaction():
        settled = project.db.execute(
            "SELECT 1 FROM picks UNION ALL SELECT 1 FROM models"
            " UNION ALL SELECT 1 FROM state WHERE key IN ('pretrained', 'detector')"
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
            for photo, twin in ((photos[row], photos[twins[row]].id) for row in members):
                if (photo.twin, photo.group_id, photo.audit) != (twin, name, audit):
                    project.db.execute(
                        "UPDATE photos SET twin = ?, group_id = ?, audit = ? WHERE id = ?",
                        [twin, name, audit, photo.id],
                    )
        project.remember("regroup", False)


def _as_taken(photo: Photo) -> tuple[float, str]:
    """By the camera's clock, or else by its counter in the file name."""
    name = photo.paths[0] if photo.paths else ""
    return photo.taken or 0, re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
