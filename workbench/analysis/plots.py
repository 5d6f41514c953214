"""A trial's plots and dates, from the photos' columns, and each plot's value on each date."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np

from active_learning.arrays import Bools, Floats, Ints
from active_learning.prevalence import Partition
from workbench.analysis.summarising import finite, header, missing_values, rounded, survey_notes
from workbench.selection.cells import Columns, Split
from workbench.selection.surveying import Cells, Evidence, Outcome
from workbench.store.columns import identifier
from workbench.store.settings import Trial
from workbench.support.errors import WorkbenchError


@dataclass(frozen=True)
class Plots:
    split: Split
    treatments: list[str]
    treatment: Ints
    """For each plot, like `block`."""
    block: Ints
    control: int | None
    date_column: str
    dates: list[str]
    days: Floats
    before: int | None
    """The date before spraying."""
    cells: Cells
    """By treatment and date. Their checks correct the plots."""
    places: tuple[Ints, Ints]
    """Each cell's treatment and date."""
    visits: Partition
    """The photos by plot, and then by date."""
    notes: list[str]

    @property
    def needed(self) -> Ints:
        """Further checks, by treatment and date."""
        return self._by_treatment(self.cells.survey.needed).astype(int)

    def _by_treatment(self, by_cell: Floats | Ints) -> Floats:
        table = np.zeros((len(self.treatments), len(self.dates)))
        table[self.places] = by_cell
        return table

    def values(self, outcome: Outcome) -> tuple[Floats, Floats]:
        """By plot and date, NaN where there is none; and the checks' variance by treatment."""
        means, of = self.cells.means(outcome), self.cells.split.of
        pseudo = np.where(np.isnan(means.value[of]), np.nan, means.pseudo_values)
        sizes = np.where(self.visits.sizes > 0, self.visits.sizes, np.nan)
        values = (self.visits.sum(pseudo) / sizes).reshape(-1, len(self.dates))
        return values, self._by_treatment(means.check_variance)

    def table(self, outcomes: Sequence[Outcome]) -> list[Sequence[object]]:
        names = ["day", "photos", "graded", *(one.name for one in outcomes), "checks_needed"]
        rows: list[Sequence[object]] = [header([*self.split.columns, self.date_column], names)]
        values, needed = [self.values(one)[0] for one in outcomes], self.needed
        graded = self.visits.sum(self.cells.survey.graded)
        for visit in np.flatnonzero(self.visits.sizes):
            plot, day = divmod(int(visit), len(self.dates))
            row: list[object] = [*self.split.values[plot], self.dates[day], float(self.days[day])]
            row += [int(self.visits.sizes[visit]), int(graded[visit])]
            row += [rounded(finite(one[plot, day])) for one in values]
            rows.append([*row, int(needed[self.treatment[plot], day])])
        return rows


def plots_of(evidence: Evidence, design: Trial) -> Plots:
    columns = evidence.columns
    if not design.block and not design.plot:
        raise WorkbenchError(
            "Name the column that tells plots apart: give --plot, --block or both."
        )
    blocking = [design.block] if design.block else []
    naming = [*blocking, *([design.plot] if design.plot else []), design.treatment]
    everything = columns.split([*naming, design.date])
    if len(everything.columns) <= len(naming):
        raise WorkbenchError("The treatment, block, plot and date must be different columns.")
    inside = everything.whole & evidence.counted
    if not inside.any():
        raise WorkbenchError(f"No photo has all of {', '.join(everything.columns)}.")
    notes = [f"{note} They are left out." for note in missing_values(everything)]
    if _repeats_at_sites(columns, naming, inside):
        naming, blocking = ["site", *naming], ["site", *blocking]
        notes.append("The same plots are named at several sites, so each site has its own blocks.")

    plots, treatments, blocks, dates = (
        columns.split(names).rows(inside)
        for names in (naming, [design.treatment], blocking, [design.date])
    )
    names, days = [name for (name,) in treatments.values], _days(dates)
    order = np.argsort(days)
    date_of, date_names = np.argsort(order)[dates.of], [dates.values[n][0] for n in order]
    firsts = np.unique(plots.of, return_index=True)[1]
    cells = evidence.cells(columns.split([design.treatment, design.date]), inside)
    in_cells = np.unique(cells.split.of, return_index=True)[1]
    return Plots(
        split=plots,
        treatments=names,
        treatment=treatments.of[firsts],
        block=blocks.of[firsts],
        control=_place(design.control, names, "The control"),
        date_column=dates.columns[0],
        dates=date_names,
        days=days[order],
        before=_place(design.before, date_names, "The date before spraying"),
        cells=cells,
        places=(treatments.of[in_cells], date_of[in_cells]),
        visits=Partition(plots.of * len(days) + date_of, len(firsts) * len(days)),
        notes=notes + survey_notes(evidence, cells),
    )


def _repeats_at_sites(columns: Columns, naming: list[str], inside: Bools) -> bool:
    if not columns.find("site"):
        return False
    inside = inside & columns.split(["site"]).whole
    with_site, without = (
        columns.split(names).rows(inside) for names in (["site", *naming], naming)
    )
    return len(with_site.values) > len(without.values)


def _place(name: str, names: list[str], what: str) -> int | None:
    if not name:
        return None
    if identifier(name) not in (known := [identifier(one) for one in names]):
        raise WorkbenchError(f"{what} must be one of {', '.join(names)}; got {name!r}.")
    return known.index(identifier(name))


def _days(dates: Split) -> Floats:
    """Numbers as they are, and dates as days from the first."""
    texts = [text for (text,) in dates.values]
    with suppress(ValueError):
        numbers = [float(text.replace(",", ".")) for text in texts]
        if all(map(math.isfinite, numbers)):
            return np.array(numbers)
    try:
        days = np.array([date.fromisoformat(text).toordinal() for text in texts], float)
    except ValueError:
        raise WorkbenchError(
            f"{dates.columns[0]} must hold only dates like 2026-05-31, or only numbers of days; "
            f"got {', '.join(texts[:5])}."
        ) from None
    return np.asarray(days - days.min())
