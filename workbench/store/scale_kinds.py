"""The kinds of scale: what each reads, how raters' votes are joined, and what a grade measures."""

import bisect
import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Unit = Literal["percent", "count"]


@dataclass(frozen=True)
class Nominal:
    """Classes with no order, such as species."""

    def read(self, text: str) -> float | None:
        """The number that a rater means by some text, if this kind takes numbers."""
        return None

    def consensus(self, votes: Sequence[int | None]) -> int | None:
        """Of class numbers, oldest first. None stands for "cannot grade", and wins a tie."""
        grades = [vote for vote in votes if vote is not None]
        return self._middle(grades) if 2 * len(grades) > len(votes) else None

    def _middle(self, grades: list[int]) -> int:
        """The majority, and then the latest."""
        return statistics.mode(reversed(grades))


@dataclass(frozen=True)
class Ordinal(Nominal):
    """Grades in rising severity."""

    def _middle(self, grades: list[int]) -> int:
        """The median, leaning severe."""
        return statistics.median_high(grades)


@dataclass(frozen=True)
class Numeric(Ordinal):
    """A percentage or a count, whose classes are bands. Raters type a number or press a band."""

    unit: Unit
    bounds: Sequence[float]
    """The highest value in each band. Counts above the last bound belong to the last band."""
    midpoints: Sequence[float]

    def read(self, text: str) -> float | None:
        # 1,250 could be a thousand or one, so a comma takes at most two decimals.
        found = re.fullmatch(r"(\d{1,9}(?:\.\d*|,\d\d?)?|\.\d+) ?(%?)", text.strip(), re.ASCII)
        if not found:
            return None
        value = float(found[1].replace(",", "."))
        if self.unit == "count":
            grouped = re.search(r"\.\d{3}$", found[1])  # 1.000 is a thousand in much of the world.
            return value if value.is_integer() and not (found[2] or grouped) else None
        return value if value <= 100 else None

    def written(self, value: float) -> str:
        """As `read` takes it back, so never with an exponent."""
        if self.unit == "count":
            return f"{value:.0f}"
        return f"{value:.7f}".rstrip("0").removesuffix(".") + "%"

    def band(self, value: float) -> int:
        return min(bisect.bisect_left(self.bounds, value), len(self.bounds) - 1)

    @property
    def edges(self) -> list[float]:
        """Where each band begins, and where the last one ends. A count of 3 spans 2.5 to 3.5."""
        if self.unit == "count":
            return [0.0, *(math.floor(bound) + 0.5 for bound in self.bounds)]
        return [0.0, *self.bounds]

    def position(self, value: float) -> float:
        """A value on the axis of class numbers, on which band k runs from k - 0.5 to k + 0.5.

        Bands widen as they rise, so a band is crossed evenly in log(1 + value).
        """
        band = self.band(value)
        low, high = map(math.log1p, self.edges[band : band + 2])
        if not self.bounds[band] or high == low:
            return band
        return band - 0.5 + min((math.log1p(value) - low) / (high - low), 1)
