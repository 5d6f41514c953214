"""What a strategy sees and what it returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from active_learning.arrays import Bools, Floats, Ints
from active_learning.forecast import Forecast, forecast
from active_learning.head import Head, HeadOptions, fit_head
from active_learning.maps import Activations
from active_learning.space import Space
from active_learning.threads import threads_for


class Pick(NamedTuple):
    row: int
    reason: str


@dataclass(frozen=True)
class Pool:
    """The photos that may train. All row numbers refer to `space`."""

    space: Space
    options: HeadOptions
    class_names: tuple[str, ...]
    groups: Ints
    """Per photo; a group is never split between training and validation."""
    twins: Ints
    """Per photo; near-duplicates share a number."""
    poor: Bools
    """Per photo; too blurred or badly exposed to be worth an expert's time."""
    labelled: Ints
    labels: Ints
    waiting: Ints
    """Offered and not yet answered; they count as chosen."""
    excluded: Ints
    """Never to be offered, such as photos that could not be graded."""
    activations: Activations | None = None

    @cached_property
    def chosen(self) -> Ints:
        return np.concatenate([self.labelled, self.waiting])

    @cached_property
    def candidates(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.space)), np.append(self.chosen, self.excluded))

    @cached_property
    def informed(self) -> bool:
        """Whether the labels are varied enough for a model's doubts to mean anything."""
        return len(np.unique(self.labels)) > 1

    @cached_property
    def head(self) -> Head:
        with threads_for(len(self.labelled)):
            return fit_head(self.space, self.labelled, self.labels, self.groups, self.options)

    @cached_property
    def probabilities(self) -> Floats:
        return self.head.probabilities(self.space.features)

    @cached_property
    def leading(self) -> Ints:
        """Each photo's likeliest and second likeliest class."""
        return np.argsort(-self.probabilities, axis=1)[:, :2]

    @cached_property
    def doubt(self) -> Floats:
        """One minus the margin between the two likeliest classes."""
        first, second = np.take_along_axis(self.probabilities, self.leading, axis=1).T
        doubt: Floats = 1 - first + second
        return doubt

    @property
    def forecast(self) -> Forecast:
        unlabelled = np.delete(self.probabilities, self.labelled, axis=0)
        return forecast(unlabelled, len(self.labelled), self.options.ordered)

    def torn_between(self, row: int) -> str:
        first, second = (self.class_names[label] for label in self.leading[row])
        return f"the model is torn between {first} and {second}"


def highest(rows: Ints, scores: Floats, count: int, rng: np.random.Generator) -> list[int]:
    """The rows with the highest scores; ties are broken at random."""
    return rows[np.lexsort((rng.random(len(rows)), -scores))[:count]].tolist()  # type: ignore[no-any-return]
