"""How many more photos unattended passes may ask raters for."""

import math
import statistics
from datetime import UTC, datetime, timedelta

from workbench.store.answers import LONGEST_LOOK, Labels, Origin, standing
from workbench.store.project import Project
from workbench.store.queue import double_share

USUAL_SECONDS = 20.0


def allowance(project: Project, labels: Labels, waiting: int) -> float:
    """Photos that wait count as spent. Imported labels cost no rater's time and do not."""
    budget, today = project.settings.budget, datetime.now(UTC).date()
    since = str(today - timedelta(today.weekday())) if budget.per_week else ""
    given = [
        answer
        for answer in labels.log
        if answer.origin in (Origin.GRADING, Origin.REVIEW) and answer.kind != "withdrawn"
    ]
    answers = standing(given).values()
    usual = statistics.median(
        [min(a.seconds, LONGEST_LOOK) for a in answers if a.seconds] or [USUAL_SECONDS]
    )
    recent = [
        min(answer.seconds or usual, LONGEST_LOOK) for answer in answers if answer.at >= since
    ]
    limits = [math.inf]
    if budget.photos:
        limits.append(budget.photos - len(recent))
    if budget.hours:
        limits.append((3600 * budget.hours - sum(recent)) // usual)
    photos = min(limits) / (1 + double_share(project))
    return max(photos - waiting, 0)
