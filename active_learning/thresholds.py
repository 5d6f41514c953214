"""Whether a block is over a threshold for action and, if that is open, what would settle it."""

import math
from dataclasses import dataclass
from typing import Literal

NEAREST = 5.0
"""Points. No affordable sample settles a block that is nearer, so plans assume this gap."""
REACH = 2.1
"""Standard errors from a value to its interval's end, for planning."""


@dataclass(frozen=True)
class Verdict:
    verdict: Literal["over", "under", "needs more"]
    grades: int = 0
    photos: int = 0
    """Of further plants."""


@dataclass(frozen=True)
class Block:
    """A percentage of photos, with its interval and what that rests on."""

    value: float
    low: float
    high: float
    variance: float
    check_variance: float
    photos: int
    checks: int
    ungraded: int


def judge(block: Block, threshold: float) -> Verdict:
    """Plans as if the value were to stay where it is."""
    if block.low >= threshold:
        return Verdict("over")
    if block.high < threshold:
        return Verdict("under")
    gap = max(abs(block.value - threshold), NEAREST)
    end = block.low if block.value >= threshold else block.high
    reach = max(abs(block.value - end), REACH * math.sqrt(block.variance))
    # The variance must fall to this share of itself, and always by enough to be worth a visit.
    share = min((gap / reach) ** 2, 0.8) if reach else 0.8
    removable = block.check_variance / block.variance if block.variance else 0.0
    if block.ungraded and removable > 1 - share:
        # With n checks of N photos, their variance goes as 1 / n - 1 / N.
        pool, left = block.checks + block.ungraded, 1 - (1 - share) / removable
        checks = 1 / (left * (1 / block.checks - 1 / pool) + 1 / pool)
        return Verdict("needs more", grades=max(math.ceil(checks) - block.checks, 1))
    more = 1 / share - 1
    return Verdict("needs more", math.ceil(more * block.checks), math.ceil(more * block.photos))
