"""How well raters agree with each other, on the photos that two of them graded blind."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from active_learning import metrics
from active_learning.metrics import Estimate
from workbench.importers.annotations import EDITED
from workbench.store.answers import LONGEST_LOOK, Labels, Origin
from workbench.store.photos import photos_by_id
from workbench.store.project import Project
from workbench.store.scales import Scale

MIN_PHOTOS = 10


@dataclass(frozen=True)
class RaterRecord:
    rater: str
    grades: int
    hours: float
    shared: int
    bias: Estimate | None
    """Mean grades above the other rater of the same photo; ordered scales only."""


@dataclass(frozen=True)
class Agreement:
    photos: int
    kappa: Estimate | None
    note: str
    raters: list[RaterRecord]


def agreement(project: Project) -> Agreement:
    scale = project.scale
    # On a numeric scale a typed number is compared by its band.
    steps = scale.classes if scale.numeric else scale.choices
    grades, seconds = Counter[str](), defaultdict[str, float](float)
    cast: dict[str, dict[str, int]] = defaultdict(dict)
    for answer in Labels(project).standing:
        if answer.kind != "grade" or answer.origin in (Origin.IMPORT, Origin.FIELD):
            continue
        grades[answer.rater] += 1
        seconds[answer.rater] += min(answer.seconds or 0, LONGEST_LOOK)
        # Whoever reviews or edits an answer has seen it.
        is_blind = answer.origin != Origin.REVIEW and EDITED not in answer.key
        if is_blind and (step := _step(scale, answer.label or "")) is not None:
            cast[answer.photo_id][answer.rater] = step
    shared = [key for key, votes in cast.items() if len(votes) > 1]
    group_of = {photo.id: photo.group_id or photo.id for photo in photos_by_id(project, shared)}
    pairs = [
        (group_of[key], one, other)
        for key, votes in cast.items()
        for one, other in combinations(sorted(votes.items()), 2)
    ]
    gaps = defaultdict(list)
    for group, (one, first), (other, second) in pairs:
        gaps[one].append((group, first - second))
        gaps[other].append((group, second - first))

    def bias(rater: str) -> Estimate | None:
        if not scale.ordered or len(gaps[rater]) < MIN_PHOTOS:
            return None
        groups, changes = map(np.array, zip(*gaps[rater], strict=True))
        return metrics.paired_mean(changes.astype(float), groups)

    records = [
        RaterRecord(r, n, seconds[r] / 3600, len(gaps[r]), bias(r))
        for r, n in sorted(grades.items())
    ]
    photos = len(shared)
    if photos < MIN_PHOTOS or len({grade for _, *both in pairs for _, grade in both}) < 2:
        note = (
            f"Agreement needs {MIN_PHOTOS} photos, of more than one grade, that two raters have "
            f"graded; there are {photos}. Double grading starts once `workbench raters` lists two. "
            "Tables count too, if imported with --rater."
        )
        return Agreement(photos, None, note, records)
    groups = np.array([group for group, _, _ in pairs])
    firsts, others = np.array([(one[1], other[1]) for _, one, other in pairs]).T
    kappa = metrics.kappa(len(steps), scale.ordered)
    return Agreement(
        photos, metrics.estimate(kappa, firsts, others, groups, len(steps)), "", records
    )


def _step(scale: Scale, label: str) -> int | None:
    """A grade's place on the scale that raters see."""
    if scale.numeric:
        return scale.number(label)
    grade = scale.spelling(label)
    return scale.choices.index(grade) if grade in scale.choices else None
