"""`summary`: severity for each cell of photos, with the model's error corrected and allowed for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from active_learning.prevalence import Means, Partition, adding_up
from workbench.selection.cells import Split, as_names
from workbench.selection.surveying import Cells, Evidence
from workbench.store.project import Project
from workbench.support.formatting import counted


@dataclass(frozen=True)
class Amount:
    """A figure and its 95% interval. Any of them is None where there are no grounds for it."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, *numbers: float) -> Amount:
        return cls(*map(finite, numbers))

    @classmethod
    def at(cls, means: Means, cell: int) -> Amount:
        return cls.of(means.value[cell], means.low[cell], means.high[cell])

    def text(self, digits: int = 1) -> str:
        if self.value is None:
            return ""
        ends = "no interval"
        if self.low is not None and self.high is not None:
            ends = f"{self.low:z.{digits}f} to {self.high:z.{digits}f}"
        return f"{self.value:z.{digits}f} ({ends})"

    def cells(self) -> list[float | None]:
        return [rounded(number) for number in (self.value, self.low, self.high)]


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 4) + 0.0


def with_ends(*names: str) -> list[str]:
    return [f"{name}{end}" for name in names for end in ("", "_low", "_high")]


def header(users: Sequence[str], ours: Sequence[str]) -> list[str]:
    """A column of the user's that is named like one of ours gives way."""
    return [*(f"{name} (yours)" if name in ours else name for name in users), *ours]


@dataclass(frozen=True)
class Cell:
    values: tuple[str, ...]
    photos: int
    graded: int
    checks: int
    """Graded photos that were drawn at random; all of them if the cell is fully graded."""
    left_out: int
    """Photos that a rater could not grade, or that the model refuses."""
    checks_needed: int
    index: Amount
    incidence: Amount
    shares: dict[str, Amount]
    """In percent, like the incidence."""
    note: str


@dataclass(frozen=True)
class Summary:
    by: list[str]
    cells: list[Cell]
    checks_needed: int
    notes: list[str]

    def table(self) -> list[Sequence[object]]:
        classes = [f"percent_{name}" for name in self.cells[0].shares]
        ours = ["photos", "graded", *with_ends("index", "incidence", *classes)]
        ours += ["checks", "checks_needed", "left_out", "note"]
        rows: list[Sequence[object]] = [header(self.by, ours)]
        for cell in self.cells:
            amounts = [cell.index, cell.incidence, *cell.shares.values()]
            numbers = [number for amount in amounts for number in amount.cells()]
            last = [cell.checks, cell.checks_needed, cell.left_out, cell.note]
            rows.append([*cell.values, cell.photos, cell.graded, *numbers, *last])
        return rows


def summarise(project: Project, by: str | Sequence[str] = ()) -> Summary:
    return summary_of(Evidence(project), as_names(by))


def summary_of(evidence: Evidence, by: Sequence[str]) -> Summary:
    split, names = evidence.columns.split(by), evidence.project.scale.classes
    cells, whole = evidence.cells(split), Partition(split.of)
    healthy = evidence.project.scale.healthy_number
    index, incidence = (
        cells.means(one) if one else None for one in (evidence.index, evidence.incidence)
    )
    shares = {
        name: cells.means(evidence.percent_in(name, np.arange(len(names)) == number))
        for number, name in enumerate(names)
    }
    rest = [name for n, name in enumerate(names) if not incidence or n != (healthy or 0)]
    total = incidence.value if incidence else 100.0
    shares |= zip(rest, adding_up([shares[name] for name in rest], total), strict=True)
    graded, left_out = whole.sum(evidence.graded), whole.sum(~evidence.counted)
    places, found = {values: at for at, values in enumerate(cells.split.values)}, []
    for number, values in enumerate(split.values):
        at = places.get(values)

        def amount(means: Means | None, at: int | None = at) -> Amount:
            return Amount() if means is None or at is None else Amount.at(means, at)

        found.append(
            Cell(
                values=values,
                photos=int(whole.sizes[number]),
                graded=int(graded[number]),
                checks=0 if at is None else int(cells.survey.checks[at]),
                left_out=int(left_out[number]),
                checks_needed=0 if at is None else int(cells.survey.needed[at]),
                index=amount(index),
                incidence=amount(incidence),
                shares={name: amount(means) for name, means in shares.items()},
                note="None of its photos can be graded." if at is None else cell_note(cells, at),
            )
        )
    notes = [*missing_values(split), *survey_notes(evidence, cells)]
    return Summary(split.columns, found, int(cells.survey.needed.sum()), notes)


def cell_note(cells: Cells, at: int) -> str:
    survey = cells.survey
    if needed := int(survey.needed[at]):
        uncorrected = cells.with_model and not survey.checks[at]
        guess = " The figures are the model's uncorrected guess." if uncorrected else ""
        return f"Too few checks for an interval: it needs {needed} more.{guess}"
    if survey.units.cells.sizes[at] == 1:
        return "All its photos are of one plant, so the interval is for these photos alone."
    return ""


def missing_values(split: Split) -> list[str]:
    sizes = Partition(split.of).sizes
    lacking = {
        column: sum(
            int(size) for size, cell in zip(sizes, split.values, strict=True) if not cell[n]
        )
        for n, column in enumerate(split.columns)
    }
    return [f"No {name} is given for {counted(n, 'photo')}." for name, n in lacking.items() if n]


def survey_notes(evidence: Evidence, cells: Cells) -> list[str]:
    """What was left out, and what the figures rest on."""
    survey, notes = cells.survey, []
    if count := int(evidence.ungradable.sum()):
        notes.append(f"Left out {counted(count, 'photo')} that raters could not grade.")
    if count := int(evidence.refused.sum()):
        notes.append(f"Left out {counted(count, 'photo')} that the model refuses to grade.")
    unseen = np.isnan(evidence.beliefs.probabilities[:, 0]) & ~evidence.graded & cells.counted
    if not cells.with_model and not survey.complete.all():
        notes.append("There is no model for today's classes, so figures rest on grades alone.")
    elif cells.with_model and (count := int(unseen.sum())):
        notes.append(
            f"The model was not run on {counted(count, 'photo')}, which count as usual ones."
        )
    if survey.by_plot.any():
        notes.append("Where a row has several plots, the plot is the unit of its interval.")
    if count := int((survey.needed > 0).sum()):
        more = counted(int(survey.needed.sum()), "more check")
        where = f"{count} of {counted(len(survey.needed), 'cell')}"
        notes.append(f"Too few random checks for an interval in {where}: it takes {more}.")
    if count := int(evidence.pending.sum()):
        notes.append(f"Checks that wait for a grade: {count}.")
    return notes
