"""`scout`: each block on its latest date, against a threshold for action."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from active_learning.prevalence import Measure, Partition
from active_learning.thresholds import Block, Verdict, judge
from workbench.analysis.summarising import Amount, header, missing_values, survey_notes, with_ends
from workbench.selection.checks import latest_visits
from workbench.selection.surveying import Evidence, Outcome
from workbench.store.settings import Scouting
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted

FEWEST_PLANTS = 10


@dataclass(frozen=True)
class Visit:
    values: tuple[str, ...]
    photos: int
    graded: int
    percent: Amount
    verdict: str
    """over, under or needs more."""
    more_grades: int
    more_photos: int

    @property
    def advice(self) -> str:
        if self.more_photos:
            grades = f" and {counted(self.more_grades, 'grade')}" if self.more_grades else ""
            return f"needs {counted(self.more_photos, 'more photo')}{grades}"
        return (
            f"needs {counted(self.more_grades, 'more grade')}" if self.more_grades else self.verdict
        )


@dataclass(frozen=True)
class Scouted:
    rule: str
    by: list[str]
    blocks: list[Visit]
    notes: list[str]

    def table(self) -> list[Sequence[object]]:
        ours = ["photos", "graded", *with_ends("percent"), "verdict", "more_grades", "more_photos"]
        rows: list[Sequence[object]] = [header(self.by, ours)]
        for one in self.blocks:
            last = [one.verdict, one.more_grades, one.more_photos]
            rows.append([*one.values, one.photos, one.graded, *one.percent.cells(), *last])
        return rows


def scouting_of(evidence: Evidence, rule: Scouting) -> Scouted:
    outcome = _outcome(evidence, rule.grade)
    split, latest = latest_visits(evidence, rule.by)
    cells, visits = evidence.cells(split, latest), split.rows(latest)
    survey, means, whole = cells.survey, cells.means(outcome), Partition(visits.of)
    graded, ungraded = whole.sum(evidence.graded[latest]), survey.cells.sum(~survey.graded)
    places, blocks = {values: at for at, values in enumerate(cells.split.values)}, []
    for number, values in enumerate(visits.values):
        photos, at = int(whole.sizes[number]), places.get(values)
        percent = Amount() if at is None else Amount.at(means, at)
        if at is None:
            verdict = Verdict("needs more", photos=photos)
        elif survey.needed[at]:
            verdict = Verdict("needs more", grades=int(survey.needed[at]))
        elif survey.units.cells.sizes[at] == 1:
            # One plant says nothing about how the block's others differ.
            verdict, percent = Verdict("needs more", photos=FEWEST_PLANTS), Amount(percent.value)
        else:
            block = Block(
                value=means.value[at],
                low=means.low[at],
                high=means.high[at],
                variance=means.variance[at],
                check_variance=means.check_variance[at],
                photos=int(survey.photos[at]),
                checks=int(survey.checks[at]),
                ungraded=int(ungraded[at]),
            )
            verdict = judge(block, rule.percent)
        counts = photos, int(graded[number])
        blocks.append(
            Visit(values, *counts, percent, verdict.verdict, verdict.grades, verdict.photos)
        )
    notes = [*missing_values(evidence.columns.split(rule.by)), *survey_notes(evidence, cells)]
    if survey.by_plot.any() and any(one.more_photos for one in blocks):
        notes.append("Further photos help most if they are of further plots.")
    return Scouted(f"{rule.percent:g}% of photos {outcome.name}", split.columns, blocks, notes)


def _outcome(evidence: Evidence, grade: str) -> Outcome:
    scale = evidence.project.scale
    if not grade:
        if not evidence.incidence:
            raise WorkbenchError("Give --grade, or name the `healthy` class in workbench.toml.")
        return Outcome("infested", evidence.incidence.measure, evidence.incidence.values)
    name, number = scale.spelling(grade), scale.number(grade)
    if name is None or number is None:
        also = ", or a number" if scale.numeric else ""
        raise WorkbenchError(
            f"The grade must be one of {', '.join(scale.names)}{also}; got {grade!r}."
        )
    classes = np.arange(len(scale.classes))
    if not scale.ordered:
        return evidence.percent_in(f"with {name}", classes == number)
    if scale.numeric and evidence.index and name not in scale.names:
        limit = scale.value(name) or 0
        by_class = 100.0 * (np.array(scale.numeric.midpoints) >= limit)
        values = 100.0 * (evidence.index.values >= limit)
        return Outcome(f"at {name} or more", Measure(by_class, 100, 100), values)
    if name in scale.grades and name != next(g for g in scale.grades if scale.number(g) == number):
        raise WorkbenchError(
            f"The model cannot tell grade {name} from the lower ones of {scale.classes[number]}. "
            f"Give one of {', '.join(scale.classes)}."
        )
    return evidence.percent_in(f"at grade {name} or worse", classes >= number)
