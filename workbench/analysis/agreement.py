"""How well raters agree with each other, on the photos that two of them graded blind."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from active_learning import metrics
from active_learning.metrics import Estimate
from workbench.store.answers import LONGEST_LOOK, Labels, Origin
from workbench.store.project import Project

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
    group_of = dict(
        project.db.execute(
            "SELECT id, coalesce(group_id, id) FROM photos"
            " WHERE id IN (SELECT photo_id FROM answers)"
        ).fetchall()
    )
    grades, seconds = Counter[str](), defaultdict[str, float](float)
    cast: dict[str, dict[str, int]] = defaultdict(dict)
    for answer in Labels(project).standing:
        if answer.kind == "grade" and answer.origin not in (Origin.IMPORT, Origin.FIELD):
            grades[answer.rater] += 1
            seconds[answer.rater] += min(answer.seconds or 0, LONGEST_LOOK)
            grade = scale.spelling(answer.label or "")
            if grade in scale.choices and answer.origin != Origin.REVIEW:
                cast[answer.photo_id][answer.rater] = scale.choices.index(grade)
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
    photos = sum(len(votes) > 1 for votes in cast.values())
    if photos < MIN_PHOTOS or len({grade for _, *both in pairs for _, grade in both}) < 2:
        note = (
            f"Agreement needs {MIN_PHOTOS} photos, of more than one grade, that two raters have "
            f"graded; there are {photos}. Double grading starts once `workbench raters` lists two."
        )
        return Agreement(photos, None, note, records)
    groups = np.array([group for group, _, _ in pairs])
    firsts, others = np.array([(one[1], other[1]) for _, one, other in pairs]).T
    kappa = metrics.kappa(len(scale.choices), scale.ordered)
    return Agreement(
        photos, metrics.estimate(kappa, firsts, others, groups, len(scale.choices)), "", records
    )
