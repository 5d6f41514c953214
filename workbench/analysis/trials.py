"""`trial`: treatments by date and over the season, with the plot as the unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from active_learning.arrays import Bools, Floats, Ints
from active_learning.prevalence import Measure
from active_learning.trials import Estimates, analyse, audpc, henderson_tilton
from workbench.analysis.plots import Plots, plots_of
from workbench.analysis.summarising import Amount, finite, rounded, with_ends
from workbench.selection.surveying import Evidence
from workbench.store.settings import Trial
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted

AUDPC = "AUDPC"


@dataclass(frozen=True)
class Result:
    treatment: str
    date: str
    """Or AUDPC, for the whole season."""
    plots: int
    mean: Amount
    standard_error: float | None = None
    difference: Amount = field(default_factory=Amount)
    """From the control."""
    p: float | None = None
    p_holm: float | None = None
    """Adjusted for the other contrasts of the same date."""
    abbott: Amount = field(default_factory=Amount)
    henderson_tilton: Amount = field(default_factory=Amount)
    freedom: int | None = None
    p_treatments: float | None = None
    note: str = ""


@dataclass(frozen=True)
class TrialResults:
    measure: str
    design: dict[str, str]
    days: dict[str, float]
    """For each date, in order."""
    results: list[Result]
    plot_table: list[Sequence[object]]
    """A header, and one row for each plot and date."""
    checks_needed: int
    notes: list[str]

    def table(self) -> list[Sequence[object]]:
        names = ["treatment", "date", "plots", *with_ends(self.measure), "se"]
        names += [*with_ends("difference"), "p", "p_holm"]
        names += [*with_ends("abbott", "henderson_tilton"), "df", "p_treatments", "note"]
        rows: list[Sequence[object]] = [names]
        for one in self.results:
            row = [one.treatment, one.date, one.plots, *one.mean.cells()]
            row += [rounded(one.standard_error), *one.difference.cells(), one.p, one.p_holm]
            row += [*one.abbott.cells(), *one.henderson_tilton.cells()]
            rows.append([*row, one.freedom, one.p_treatments, one.note])
        return rows


@dataclass(frozen=True)
class _Assessment:
    """One date, or the season."""

    name: str
    values: Floats
    """For each plot, or NaN."""
    measure: Measure
    check_variances: Floats
    """For each treatment, like `needed`."""
    needed: Ints


def trial_of(evidence: Evidence, design: Trial, measure: str = "") -> TrialResults:
    """`measure` is index or incidence; by default the index, if the scale has one."""
    outcomes = {one.name: one for one in (evidence.index, evidence.incidence) if one}
    if not outcomes:
        raise WorkbenchError("A trial needs ordered classes, or `healthy` in workbench.toml.")
    if measure and measure not in outcomes:
        raise WorkbenchError(f"The measure must be {' or '.join(outcomes)}; got {measure!r}.")
    outcome = outcomes[measure or next(iter(outcomes))]
    plots = plots_of(evidence, design)
    values, variances = plots.values(outcome)
    dates = [
        _Assessment(date, values[:, n], outcome.measure, variances[:, n], plots.needed[:, n])
        for n, date in enumerate(plots.dates)
    ]
    results, notes = [], list(plots.notes)
    for number, date in enumerate(dates):
        before = dates[plots.before] if plots.before is not None and number > plots.before else None
        results += _results(plots, date, before)
    if len(dates) > 1:
        # A date's weight in the trapezoids is the area under a curve that is 1 on it alone.
        weights, span = audpc(plots.days, np.eye(len(dates))), float(np.ptp(plots.days))
        area = replace(
            outcome.measure, top=outcome.measure.top * span, step=outcome.measure.step * span
        )
        season = _Assessment(
            AUDPC, audpc(plots.days, values), area, variances @ weights**2, plots.needed.sum(axis=1)
        )
        results += _results(plots, season, None)
        if count := int(np.isnan(season.values).sum()):
            notes.append(f"The AUDPC leaves out {counted(count, 'plot')} with a date missing.")
    table = plots.table(list(outcomes.values()))
    days, needed = dict(zip(plots.dates, plots.days.tolist(), strict=True)), int(plots.needed.sum())
    return TrialResults(outcome.name, design.model_dump(), days, results, table, needed, notes)


def _results(plots: Plots, now: _Assessment, before: _Assessment | None) -> list[Result]:
    seen = ~np.isnan(now.values)
    usable = seen & (now.needed[plots.treatment] == 0)
    kept, treatments, blocks, control = _numbered(plots, usable)
    analysis = None
    if usable.any():
        analysis = analyse(
            now.values[usable], treatments, blocks, control, now.measure, now.check_variances[kept]
        )
    corrected = _henderson_tilton(plots, now, before, usable) if before else {}
    results = []
    for number, name in enumerate(plots.treatments):
        own = now.values[seen & (plots.treatment == number)]
        if not len(own) and not now.needed[number]:
            continue
        mean = Amount.of(np.clip(own.mean(), 0, now.measure.top)) if len(own) else Amount()
        result = Result(name, now.name, len(own), mean)
        if needed := int(now.needed[number]):
            result = replace(result, note=f"Too few checks: it needs {needed} more.")
        elif analysis is None and now.needed.any():
            result = replace(result, note="The other treatments need their checks first.")
        elif analysis is None:
            result = replace(result, note="Too few replicate plots for an analysis of variance.")
        else:
            at = int(np.searchsorted(kept, number))
            lost = plots.control is not None and control is None
            result = replace(
                result,
                mean=_amount(analysis.means, at),
                standard_error=finite(analysis.standard_errors[at]),
                difference=_amount(analysis.differences, at),
                p=finite(analysis.p[at]),
                p_holm=finite(analysis.p_holm[at]),
                abbott=_amount(analysis.control, at),
                henderson_tilton=corrected.get(number, Amount()),
                freedom=analysis.freedom,
                p_treatments=finite(analysis.p_treatments),
                note="The control has no usable figure here." if lost else "",
            )
        results.append(result)
    return results


def _numbered(plots: Plots, usable: Bools) -> tuple[Ints, Ints, Ints, int | None]:
    """The treatments that are left, and the plots' treatments and blocks and the control, anew."""
    kept, treatments = np.unique(plots.treatment[usable], return_inverse=True)
    blocks = np.unique(plots.block[usable], return_inverse=True)[1]
    control = next((at for at, number in enumerate(kept) if number == plots.control), None)
    return kept, treatments, blocks, control


def _henderson_tilton(
    plots: Plots, now: _Assessment, before: _Assessment, usable: Bools
) -> dict[int, Amount]:
    usable = usable & ~np.isnan(before.values) & (before.needed[plots.treatment] == 0)
    count = len(plots.treatments)
    totals = np.bincount(plots.treatment[usable], before.values[usable], count)
    usable &= totals[plots.treatment] > 1e-9
    kept, treatments, blocks, control = _numbered(plots, usable)
    if control is None:
        return {}
    values = henderson_tilton(now.values[usable], before.values[usable], treatments, control)
    sizes = np.bincount(treatments)
    starts, ends = totals[kept] / sizes, np.bincount(treatments, now.values[usable]) / sizes
    variances = now.check_variances[kept] + (ends / starts) ** 2 * before.check_variances[kept]
    variances *= (starts[control] / starts) ** 2
    unbounded = replace(now.measure, top=math.inf)
    if not (analysis := analyse(values, treatments, blocks, control, unbounded, variances)):
        return {}
    return {int(number): _amount(analysis.control, at) for at, number in enumerate(kept)}


def _amount(estimates: Estimates, at: int) -> Amount:
    return Amount.of(estimates.value[at], estimates.low[at], estimates.high[at])
