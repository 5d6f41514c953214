"""What every head learns from, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from active_learning.arrays import Floats, Ints
from active_learning.patches import Meter, Patches
from active_learning.ridge import Prior
from active_learning.space import Space

Balance = Literal["rule", "weights", "adasyn"]
PoolUse = Literal["auto", "none", "pseudo-labels", "propagation"]
POOL_HELPS_BELOW = 250


@dataclass(frozen=True)
class HeadOptions:
    classes: int
    ordered: bool
    balance: Balance = "rule"
    pool_use: PoolUse = "auto"
    heads: tuple[str, ...] = ("grade", "class", "token", "patch")

    def for_labels(self, count: int) -> HeadOptions:
        """Pseudo-labels help where classes form clusters. Grades merge into each other."""
        if self.pool_use != "auto":
            return self
        helps = not self.ordered and count < POOL_HELPS_BELOW
        return replace(self, pool_use="pseudo-labels" if helps else "none")


@dataclass(frozen=True)
class Examples:
    """Labelled rows of a space, with everything that is known of the space without labels."""

    space: Space
    patches: Patches | None
    options: HeadOptions
    groups: Ints
    """For every row of the space."""
    rows: Ints
    labels: Ints
    grades: Floats
    """The labels or, where a number was given, its place between the class numbers."""
    unlabelled: Ints
    """The rows that may get pseudo-labels."""
    marks: Mapping[int, Floats] = field(default_factory=dict)
    """By row: x and y of damaged spots, as shares of what the model sees."""

    def only(self, kept: Ints) -> Examples:
        """With some of the labels, and nothing at all of the other labels' groups."""
        dropped = np.setdiff1d(self.groups[self.rows], self.groups[self.rows[kept]])
        return replace(
            self,
            rows=self.rows[kept],
            labels=self.labels[kept],
            grades=self.grades[kept],
            unlabelled=self.unlabelled[~np.isin(self.groups[self.unlabelled], dropped)],
            marks={row: self.marks[row] for row in self.rows[kept].tolist() if row in self.marks},
        )

    @property
    def centred_grades(self) -> Floats:
        return self.grades - (self.options.classes - 1) / 2


@dataclass(frozen=True)
class Scorer:
    """A fitted head: `features @ weights + bias`, plus any meter's measure times its slopes.

    Every head has this form, so all are stored, exported and explained by the same code.
    """

    weights: Floats
    bias: Floats
    meter: Meter | None = None
    prior: Prior | None = None
    """What a ridge head found of the blocks, which picking uses too."""

    def scores(self, space: Space, patches: Patches | None, rows: Ints) -> Floats:
        found: Floats = space.dot(rows, self.weights) + self.bias
        if self.meter and patches:
            found = found + patches.measures(self.meter, rows)[:, None] * self.meter.slopes
        return found


@dataclass(frozen=True)
class Head:
    fit: Callable[[Examples], Scorer]
    applies: Callable[[Examples], bool]
    """Whether the scale suits it, and the features that it needs are there."""
    by_grade: bool
    """Whether it gives one centred grade, and not a score for each class."""
    usual_slope: float
    """With `spread`, the Gaussian prior of its weight among the heads."""
    spread: float
