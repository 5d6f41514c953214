"""The audit sample: the photos that are scored, their blind grades, and what each stands for."""

import bisect
import json
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from workbench.store.answers import Answer, Labels, Origin
from workbench.store.photos import Photo, count_photos, lot, photos_by_id
from workbench.store.project import Project
from workbench.store.seasons import THIS_SEASON, inherited_ids
from workbench.store.splits import in_audit

CENSUS_SHARE = 0.95
"""An import that leaves this share of the photos answered chose nothing, so all of them count."""
SLIP = timedelta(minutes=10)
"""So soon after grading, a change in Label Studio mends a wrong key and is still blind."""


@dataclass(frozen=True)
class AuditSample:
    photos: list[Photo]
    labels: Labels
    """As they were given blind."""
    weights: list[float]
    """How many of the project's photos each stands for."""
    uncovered: int
    """Photos that none stands for, because they arrived after the last graded draw."""
    corrected: int
    """Scored photos whose grade was changed later, and which count as they were first graded."""


def record_sample(project: Project, ids: Collection[str], share: float) -> int:
    """Records that the photos are a random `share` of today's, and returns the record's number."""
    photos = json.dumps(sorted(ids))
    return project.insert("samples", population=last_arrival(project), share=share, photos=photos)


def forget_sample(project: Project, number: int) -> None:
    project.db.execute("DELETE FROM samples WHERE id = ?", [number])


def record_census(project: Project, labels: Labels) -> int | None:
    """If nearly every photo has an answer now, records them all as a sample."""
    old = {photo.id for photo in photos_by_id(project, inherited_ids(project))}
    if len(labels.answered - old) < CENSUS_SHARE * (count_photos(project) - len(old)):
        return None
    return record_sample(project, labels.answered, 1.0)


def last_arrival(project: Project) -> int:
    """Photos are never deleted, so their row numbers give the order in which they arrived."""
    return int(project.db.execute("SELECT coalesce(max(rowid), 0) FROM photos").fetchone()[0])


def audit_sample(project: Project, labels: Labels) -> AuditSample:
    """Labelled audit photos that were drawn at random, weighted to stand for today's photos.

    A draw reaches only the photos that had arrived by then. Photos that had the same chance of
    being drawn form a stratum, and each of its n scored photos stands for N / n of its N photos
    (post-stratification; Holt and Smith 1979).
    """
    blind = blind_labels(project, labels)
    picks = project.db.execute("SELECT photo_id, population FROM picks WHERE drawn").fetchall()
    samples = project.db.execute("SELECT population, share, photos FROM samples").fetchall()
    drawn = {key for key, _ in picks}.union(*(json.loads(row["photos"]) for row in samples))
    photos = in_audit(photos_by_id(project, drawn & blind.of.keys()))

    # Batches draw in the order of a lot, so the highest lot drawn is the share that they reached.
    reach = [(seen, lot(project, "draw", key)) for key, seen in picks if key in blind.answered]
    ends = sorted({0, last_arrival(project), *(row[0] for row in [*reach, *samples])})
    chances, sizes = [], Counter[tuple[float, int]]()
    for start, end in pairwise(ends):
        by_batches = max((share for seen, share in reach if seen >= end), default=0.0)
        by_imports = [row["share"] for row in samples if row["population"] >= end]
        chances.append((1.0, 0) if 1 in by_imports else (by_batches, len(by_imports)))
        query = (
            "SELECT count(*) FROM photos WHERE rowid > ? AND rowid <= ?"
            f" AND NOT removed AND {THIS_SEASON}"
        )
        sizes[chances[-1]] += project.db.execute(query, [start, end]).fetchone()[0]

    arrivals = project.db.execute(
        "SELECT rowid FROM photos WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
        [json.dumps([photo.id for photo in photos])],
    )
    strata = [chances[bisect.bisect_left(ends, arrival) - 1] for (arrival,) in arrivals]
    scored = Counter(strata)
    return AuditSample(
        photos,
        blind,
        [sizes[stratum] / scored[stratum] for stratum in strata],
        sum(size for stratum, size in sizes.items() if stratum not in scored),
        sum(blind.of[photo.id] != labels.of.get(photo.id) for photo in photos),
    )


def blind_labels(project: Project, labels: Labels) -> Labels:
    """Without the changes to a grade that were made once a model's answer could be looked up.

    People correct the photos on which the model disagrees and no others, which flatters it.
    """
    (first_model,) = project.db.execute("SELECT min(at) FROM models").fetchone()
    earlier: dict[str, list[Answer]] = {}
    kept = []
    for answer in labels.log:
        before = earlier.setdefault(answer.photo_id, [])
        if first_model and answer.at > first_model and _corrects(answer, before):
            continue
        kept.append(answer)
        if answer.kind in ("grade", "cannot grade"):
            before.append(answer)
    return labels if len(kept) == len(labels.log) else Labels(project, kept)


def _corrects(answer: Answer, before: list[Answer]) -> bool:
    if answer.origin in (Origin.REVIEW, Origin.FIELD) or answer.kind == "marks":
        return False
    if answer.origin == Origin.IMPORT:
        return bool(before)
    own = [one for one in before if one.rater == answer.rater or one.key == answer.key]
    if own and answer.origin == own[0].origin == Origin.GRADING:
        return datetime.fromisoformat(answer.at) - datetime.fromisoformat(own[0].at) > SLIP
    return bool(own)
