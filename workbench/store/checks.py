"""Random draws of photos: the checks of `pick --by`, the audit's, and declared samples.

Photos are named by their arrival, a row number that never changes.
"""

import json
import zlib
from array import array
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from workbench.store.answers import Labels
from workbench.store.photos import lot
from workbench.store.project import Project
from workbench.store.seasons import THIS_SEASON
from workbench.support.files import now

CHECK_REASON = "drawn at random to check a summary"


class Listed(NamedTuple):
    id: str
    arrival: int
    key: str
    """As `Photo.key`."""
    group_id: str


@dataclass(frozen=True)
class RecordedDraw:
    members: Sequence[int]
    """The photos that it speaks for, in rising order."""
    closed: Sequence[int]
    """Members that it could not take, because they were answered or drawn already."""
    drawn: Sequence[int]
    beliefs: bytes | None = None
    """The model's probabilities at that time: a byte for each member and class."""


def listed_photos(project: Project) -> list[Listed]:
    """This season's, in the order of their arrival."""
    rows = project.db.execute(
        "SELECT id, rowid, id || ':' || orientation, coalesce(group_id, id) FROM photos"
        f" WHERE NOT removed AND {THIS_SEASON} ORDER BY rowid"
    )
    return [Listed(*row) for row in rows]


def record_checks(project: Project, draw: RecordedDraw) -> None:
    project.insert(
        "check_draws",
        at=now(),
        members=_packed(draw.members),
        closed=_packed(draw.closed),
        drawn=_packed(draw.drawn),
        classes=json.dumps(project.scale.classes),
        era=project.eras.current,
        beliefs=draw.beliefs and zlib.compress(draw.beliefs),
    )


def check_draws(project: Project) -> list[RecordedDraw]:
    """Beliefs about other classes than today's are left out."""
    rows = project.db.execute(
        "SELECT members, closed, drawn, classes, era, beliefs FROM check_draws ORDER BY id"
    )
    draws = []
    for members, closed, drawn, classes, era, beliefs in rows:
        then = [
            project.scale.number(project.eras.of_era(name, era)) for name in json.loads(classes)
        ]
        usable = beliefs and then == list(range(len(project.scale.classes)))
        kept = zlib.decompress(beliefs) if usable else None
        draws.append(RecordedDraw(_unpacked(members), _unpacked(closed), _unpacked(drawn), kept))
    return draws


def declared_draws(project: Project, photos: Sequence[Listed]) -> list[RecordedDraw]:
    """Imports that were a random sample, or a census, of the photos that had arrived."""
    rows = project.db.execute("SELECT population, photos FROM samples ORDER BY id")
    return [_among([p for p in photos if p.arrival <= last], json.loads(ids)) for last, ids in rows]


def audit_draws(project: Project, photos: Sequence[Listed], labels: Labels) -> list[RecordedDraw]:
    """One for each run of arrivals that had the same chance, as in `audit.audit_sample`."""
    picks = project.db.execute("SELECT photo_id, population FROM picks WHERE drawn").fetchall()
    reach: dict[int, float] = {}
    for key, last in picks:
        if key in labels.answered:
            reach[last] = max(reach.get(last, 0.0), lot(project, "draw", key))
    # A later draw that reached further also covers the earlier arrivals.
    ends = [last for last in sorted(reach) if _reaches_furthest(reach, last)]
    drawn = {key for key, _ in picks}
    return [
        _among([photo for photo in photos if first < photo.arrival <= last], drawn)
        for first, last in pairwise([0, *ends])
    ]


def _reaches_furthest(reach: dict[int, float], last: int) -> bool:
    return all(share < reach[last] for later, share in reach.items() if later > last)


def _among(members: Sequence[Listed], ids: Collection[str]) -> RecordedDraw:
    wanted = set(ids)
    drawn = [photo.arrival for photo in members if photo.id in wanted]
    return RecordedDraw([photo.arrival for photo in members], [], drawn)


def _packed(arrivals: Iterable[int]) -> bytes:
    """The steps between them, which compress to almost nothing."""
    steps = [later - earlier for earlier, later in pairwise([0, *sorted(arrivals)])]
    return zlib.compress(json.dumps(steps).encode())


def _unpacked(packed: bytes) -> Sequence[int]:
    return array("q", accumulate(json.loads(zlib.decompress(packed))))
