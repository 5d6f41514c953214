"""What a strategy sees and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from active_learning.arrays import Bools, Floats, Ints
from active_learning.forecast import Forecast, forecast
from active_learning.heads.interface import Examples, HeadOptions
from active_learning.patches import Patches
from active_learning.ridge import Prior
from active_learning.space import Space
from active_learning.stacking import Stack
from active_learning.threads import threads_for

FIRST_TOKEN_SHARE = 0.9
"""Chosen on the benchmark sets with unordered classes, without their test photos."""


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
    """Never to be offered or given a pseudo-label, such as photos that could not be graded."""
    patches: Patches | None = None
    marks: Mapping[int, Floats] = field(default_factory=dict)
    """By labelled row: x and y of damaged spots, as shares of what the model sees."""
    grades: Floats | None = None
    """On a numeric scale, each label's place between the class numbers."""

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
    def examples(self) -> Examples:
        return Examples(
            self.space,
            self.patches,
            self.options.for_labels(len(self.labelled)),
            self.groups,
            rows=self.labelled,
            labels=self.labels,
            grades=self.labels.astype(float) if self.grades is None else self.grades,
            unlabelled=np.union1d(self.candidates, self.waiting),
            marks=self.marks,
        )

    @cached_property
    def head(self) -> Stack:
        with threads_for(len(self.labelled)):
            return Stack(self.examples)

    @property
    def prior(self) -> Prior:
        """How much each block of features matters."""
        priors = [one.prior for one in self.head.scorers if one.prior] if self.informed else []
        if priors:
            return priors[0]
        even = Prior.even(len(self.space.blocks))
        if self.options.ordered or self.space.token is None:
            return even
        # The first batch should meet every class, and the class token tells kinds apart best.
        weights = (1 - FIRST_TOKEN_SHARE) * even.block_weights
        weights[self.space.token] += FIRST_TOKEN_SHARE
        return Prior(weights, even.noise)

    @cached_property
    def probabilities(self) -> Floats:
        if len(self.head.surveyed) == len(self.space):
            return self.head.surveyed_probabilities
        return self.predict(self.space.features, self.patches)

    def predict(self, features: Floats, patches: Patches | None) -> Floats:
        """Probabilities for any photos."""
        meter, rows = self.head.meter, np.arange(len(features))
        measures = patches.measures(meter, rows) if meter and patches else None
        return self.head.probabilities(features, measures)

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
