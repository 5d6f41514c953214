"""Gathers what a summary rests on: each photo's columns, grade, draws and the model's belief."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from active_learning.arrays import Bools, Floats, Ints, numbered
from active_learning.prevalence import Means, Measure, Partition, Survey
from active_learning.sampling import Draw, Sample, combine
from workbench.models.beliefs import beliefs_about
from workbench.selection.cells import Columns, Split
from workbench.store.answers import Labels
from workbench.store.checks import (
    RecordedDraw,
    audit_draws,
    check_draws,
    declared_draws,
    listed_photos,
)
from workbench.store.columns import photo_columns
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError


@dataclass(frozen=True)
class Outcome:
    """A measure, and its value for each graded photo."""

    name: str
    measure: Measure
    values: Floats


@dataclass(frozen=True)
class Cells:
    """The photos that count, in cells."""

    split: Split
    counted: Bools
    """Which of all the project's photos they are."""
    guesses: Floats
    """Today's probabilities, for all the project's photos."""
    survey: Survey
    with_model: bool

    def means(self, outcome: Outcome) -> Means:
        return self.survey.means(outcome.measure, outcome.values[self.counted], self.with_model)


class Evidence:
    """Each array has a row for every photo of the project."""

    def __init__(self, project: Project, at_most: int | None = None) -> None:
        """With `at_most`, the model runs on no more photos than that, which keeps pages quick."""
        self.project, self.labels = project, Labels(project)
        self.photos = listed_photos(project)
        if not self.photos:
            raise WorkbenchError("There are no photos yet. Run `workbench add FOLDER`.")
        self.ids = [photo.id for photo in self.photos]
        self.arrivals = np.array([photo.arrival for photo in self.photos])
        self.columns = Columns(photo_columns(project), self.ids)
        self.groups = numbered(photo.group_id for photo in self.photos)
        self.classes = np.array([self.labels.of.get(key, -1) for key in self.ids])
        self.graded = self.classes >= 0
        self.answered = np.array([key in self.labels.answered for key in self.ids])
        self.ungradable = np.array([key in self.labels.ungradable for key in self.ids])
        self.beliefs = beliefs_about(project, self.photos, at_most)
        self.refused = self.beliefs.refused & ~self.graded & ~self.ungradable
        self.counted = ~self.ungradable & ~self.refused
        self.checks = check_draws(project)
        self._others = [
            *audit_draws(project, self.photos, self.labels),
            *declared_draws(project, self.photos),
        ]

    @cached_property
    def pending(self) -> Bools:
        """Checks that wait for a grade."""
        drawn = [arrival for draw in self.checks for arrival in draw.drawn]
        return np.asarray(np.isin(self.arrivals, drawn) & ~self.answered)

    @cached_property
    def plots(self) -> Ints | None:
        """A photo without a plot counts with its plant."""
        design, find = self.project.settings.trial, self.columns.find
        plot = find(design.plot or "plot")
        around = [find(design.block or "block"), find(design.treatment or "treatment")]
        if not plot and not (design.block and all(around)):
            return None
        # Plots are often numbered anew in each block, treatment or site.
        split = self.columns.split([name for name in [*around, find("site"), plot] if name])
        named = self.columns.split([name for name in ([plot] if plot else around) if name]).whole
        return np.where(named, split.of, len(split.values) + self.groups)

    def _guesses(self, split: Split) -> Floats:
        """Where the model has said nothing, the mean of what it said in that cell."""
        found = self.beliefs.probabilities.astype(float)
        have = ~np.isnan(found[:, 0])
        cells = Partition(split.of)
        usual = np.stack([cells.mean(np.nan_to_num(column), have) for column in found.T], axis=1)
        usual[cells.sum(have) == 0] = found[have].mean(axis=0) if have.any() else 1 / len(found.T)
        found[~have] = usual[split.of[~have]]
        return found

    def _sample(self, guesses: Floats, with_pending: bool) -> Sample:
        """`with_pending` gives the chances as they will be once the waiting checks are graded."""
        answered = self.answered | self.pending if with_pending else self.answered
        draws = [self._draw(one, answered) for one in [*self.checks, *self._others]]
        sample = combine(draws, self.graded | (answered & ~self.answered), guesses)
        # The other refused photos are left out, so one that was graded stands only for itself.
        alone = self.beliefs.refused & self.graded
        sample.known[alone], sample.weight[alone] = 1, 0
        return sample

    def cells(self, split: Split, among: Bools | None = None, with_pending: bool = False) -> Cells:
        counted = self.counted if among is None else self.counted & among
        if not counted.any():
            raise WorkbenchError("No photo is left to summarise: none of them could be graded.")
        kept, graded, guesses = split.rows(counted), self.graded, self._guesses(split)
        survey = Survey(
            kept.of,
            self.groups[counted],
            None if self.plots is None else self.plots[counted],
            (graded | self.pending if with_pending else graded)[counted],
            self._sample(guesses, with_pending).rows(counted),
        )
        return Cells(kept, counted, guesses, survey, self.beliefs.model is not None)

    def _draw(self, recorded: RecordedDraw, answered: Bools) -> Draw:
        members = np.asarray(recorded.members, int)
        rows = np.searchsorted(self.arrivals, members).clip(max=len(self.arrivals) - 1)
        present = self.arrivals[rows] == members  # The others have been removed since.
        members, rows, beliefs = members[present], rows[present], None
        if recorded.beliefs:
            beliefs = np.frombuffer(recorded.beliefs, np.uint8).reshape(len(present), -1) / 255
            beliefs = beliefs[present]
        drawn = np.isin(members, recorded.drawn) & answered[rows]
        return Draw(rows, ~np.isin(members, recorded.closed), drawn, beliefs)

    @cached_property
    def index(self) -> Outcome | None:
        """McKinney's (1923): the mean class number as a percentage of the highest.

        On a numeric scale it is the mean of the numbers.
        """
        scale = self.project.scale
        if numeric := scale.numeric:
            values = np.zeros(len(self.ids))
            values[self.graded] = [
                self.labels.value(self.ids[r]) for r in np.flatnonzero(self.graded)
            ]
            top = 100 if numeric.unit == "percent" else np.inf
            midpoints = np.array(numeric.midpoints, float)
            step = float(np.diff(midpoints)[: len(midpoints) // 2].mean())
            return Outcome("index", Measure(midpoints, top, step, skewed=True), values)
        if not scale.ordered:
            return None
        by_class = np.linspace(0, 100, len(scale.classes))
        return Outcome("index", Measure(by_class, 100, by_class[1]), by_class[self.classes])

    @cached_property
    def incidence(self) -> Outcome | None:
        """The percentage that is not healthy or, if no class is, above the lowest grade."""
        scale = self.project.scale
        if not scale.can_miss:
            return None
        infested = np.arange(len(scale.classes)) != (scale.healthy_number or 0)
        return self.percent_in("incidence", infested)

    def percent_in(self, name: str, classes: Bools) -> Outcome:
        return Outcome(name, Measure(100.0 * classes, 100, 100), 100.0 * classes[self.classes])
