"""The Severity page: the trial, the scouted blocks, and severity by any columns."""

from collections.abc import Callable, Sequence
from typing import Any

import altair as alt
import pandas as pd

from workbench.analysis.scouting import scouting_of
from workbench.analysis.summarising import Amount, Summary, summary_of
from workbench.analysis.trials import AUDPC, trial_of
from workbench.reports import severity_tables as tables
from workbench.reports.figures import COLOURS, SHARE, Figure, by_class
from workbench.reports.severity_methods import methods
from workbench.selection.surveying import Evidence
from workbench.store.columns import column_names, photo_columns
from workbench.store.photos import count_photos
from workbench.store.project import Project
from workbench.store.scales import Scale
from workbench.store.seasons import inherited_ids
from workbench.support.errors import WorkbenchError

MOST_BARS, MOST_ROWS = 60, 300
INTERVALS = "Brackets and bars are 95% intervals, which allow for the model's errors."
VERDICTS = {"over": "#d55e00", "needs more": "#8a8a8a", "under": "#0b7a55"}


def columns(project: Project) -> list[str]:
    """Those that `figures` can split by."""
    return column_names(photo_columns(project))


def figures(
    project: Project, at_most: int | None = None, by: Sequence[str] | None = None
) -> list[Figure]:
    """By default by site and date. With `at_most`, the model runs on no more photos than that."""
    if count_photos(project) <= len(inherited_ids(project)):
        return [Figure("Severity", "There are no photos yet.")]
    evidence, found = Evidence(project, at_most), []
    if not (evidence.graded.any() or evidence.beliefs.model) or not evidence.counted.any():
        return [Figure("Severity", "There are no grades yet.")]
    if project.settings.trial.treatment:
        found += _or_why_not("The trial", lambda: _trial(evidence))
    if project.settings.scouting.by:
        found += _or_why_not("Blocks", lambda: [_blocks(evidence)])
    if not by:
        by = _usual_columns(evidence)
    found += _or_why_not("Severity", lambda: _summary(evidence, by))
    return [*found, Figure("How severity was estimated", methods(evidence))]


def _or_why_not(title: str, make: Callable[[], list[Figure]]) -> list[Figure]:
    """A column may have gone since the design was named, and the other figures still hold."""
    try:
        return make()
    except WorkbenchError as error:
        return [Figure(title, "This cannot be worked out yet.", hint=str(error), warning=True)]


def _usual_columns(evidence: Evidence) -> list[str]:
    names = [name for name in ("site", "date") if evidence.columns.find(name)]
    while len(evidence.columns.split(names).values) > MOST_BARS:
        names.pop()
    return names


def _frame(table: Sequence[Sequence[object]]) -> pd.DataFrame:
    return pd.DataFrame(table[1:], columns=table[0])


def _ends(amount: Amount) -> dict[str, float | None]:
    return {"Value": amount.value, "Low": amount.low, "High": amount.high}


def _numbers(rows: list[dict[str, object]]) -> pd.DataFrame:
    return pd.DataFrame(rows).astype(dict.fromkeys(["Value", "Low", "High"], float))


def _checks_hint(needed: int, by: Sequence[str]) -> str:
    command = tables.pick_command(needed, by)
    return f"To fill in the missing intervals, run `{command}`." if needed else ""


def _trial(evidence: Evidence) -> list[Figure]:
    design = evidence.project.settings.trial
    trial = trial_of(evidence, design)
    name = tables.measure_name(evidence.project.scale, trial.measure)
    dated = [one for one in trial.results if one.date != AUDPC]
    season = [one for one in trial.results if one.date == AUDPC]
    points = _numbers(
        [{"Treatment": r.treatment, "Day": trial.days[r.date], **_ends(r.mean)} for r in dated]
    )
    # Side by side, so that the treatments' bars do not hide each other.
    order = pd.factorize(points.Treatment)[0]
    width = (points.Day.max() - points.Day.min()) or 1
    points["At"] = points.Day + 0.06 * width * (order / max(order.max(), 1) - 0.5)
    colours = (
        alt.Scale(range=COLOURS) if order.max() < len(COLOURS) else alt.Scale(scheme="tableau20")
    )
    first, start = next(iter(trial.days.items()))
    across = "Day" if first.replace(".", "").isdecimal() or start else f"Days from {first}"
    axis = alt.Axis(values=list(trial.days.values()), format="~f")
    base = alt.Chart(points).encode(
        alt.X("At:Q", title=across, axis=axis, scale=alt.Scale(zero=False, nice=False, padding=16)),
        alt.Color("Treatment:N", scale=colours, legend=alt.Legend(symbolOpacity=1)),
    )
    chart = alt.layer(
        base.mark_rule(opacity=0.6).encode(alt.Y("Low:Q", title=name), y2="High:Q"),
        base.mark_line().encode(alt.Y("Value:Q", title=name)),
        base.mark_point(filled=True, size=70, opacity=1).encode(
            alt.Y("Value:Q", title=name), tooltip=["Treatment", "Day"]
        ),
        # Named at their ends, so that the curves can be told apart without colour.
        base.mark_text(align="right", dx=-8, dy=-9)
        .encode(alt.Y("Value:Q", title=name), text="Treatment:N")
        .transform_filter(alt.datum.Day == points.Day.max()),
    ).properties(height=320)
    table = _frame(trial.table())
    found = [
        Figure(
            "Progress by treatment",
            " ".join(["Means of plots.", INTERVALS, *trial.notes]),
            table[table.date != AUDPC],
            chart,
            hint=_checks_hint(trial.checks_needed, [design.treatment, design.date]),
            printed=_frame(tables.trial_table(dated, name)),
        )
    ]
    if season:
        dates = list(trial.days)
        found.append(
            Figure(
                "The whole season",
                f"The area under each plot's progress curve, from {dates[0]} to {dates[-1]}.",
                table[table.date == AUDPC],
                printed=_frame(tables.trial_table(season, AUDPC, 0)).drop(columns="Date"),
            )
        )
    return found


def _dots(points: pd.DataFrame, across: str, down: str, colour: Any) -> Any:
    """A row for each `Name`, with its interval. A figure that has none is hollow."""
    base = alt.Chart(points).encode(
        alt.Y("Name:N", sort=list(points.Name), title=down), color=colour
    )
    dots = base.encode(alt.X("Value:Q", title=across), tooltip=["Name"])
    return alt.layer(
        base.mark_rule(strokeWidth=2).encode(alt.X("Low:Q", title=across), x2="High:Q"),
        dots.mark_point(size=70, opacity=1),
        dots.mark_point(size=70, opacity=1, filled=True).transform_filter("isValid(datum.Low)"),
    ).properties(height=42 * len(points))


def _name(values: Sequence[str]) -> str:
    return ", ".join(tables.named(values)) or "all photos"


def _blocks(evidence: Evidence) -> Figure:
    rule = evidence.project.settings.scouting
    scouted, chart = scouting_of(evidence, rule), None
    if len(scouted.blocks) <= MOST_BARS:
        points = _numbers(
            [
                {"Name": _name(b.values), "Verdict": b.verdict, **_ends(b.percent)}
                for b in scouted.blocks
            ]
        )
        colours = alt.Scale(domain=list(VERDICTS), range=list(VERDICTS.values()))
        line = alt.Chart(pd.DataFrame({"Value": [rule.percent]})).mark_rule(strokeDash=[4, 4])
        chart = _dots(
            points, "Photos (%)", ", ".join(scouted.by), alt.Color("Verdict:N", scale=colours)
        )
        chart += line.encode(x="Value:Q")
    grades = sum(one.more_grades for one in scouted.blocks if not one.more_photos)
    about = f"Each block on its latest date, against a threshold of {scouted.rule}."
    return Figure(
        "Blocks",
        " ".join([about, INTERVALS, *scouted.notes]),
        _frame(scouted.table()),
        chart,
        hint=f"For those grades, run `{tables.scout_command(grades)}`." if grades else "",
        printed=_frame(tables.scouting_table(scouted)),
    )


def _summary(evidence: Evidence, by: Sequence[str]) -> list[Figure]:
    summary, scale = summary_of(evidence, by), evidence.project.scale
    split = f" by {' and '.join(summary.by)}" if summary.by else ""
    notes, hint = [INTERVALS, *summary.notes], _checks_hint(summary.checks_needed, summary.by)
    if not summary.by:
        hint += " To split it, run `workbench add --table FILE` with a site, a date or a plot."
    printed, chart = _frame(tables.summary_table(summary, scale)), None
    if len(printed) > MOST_ROWS:
        notes.append(f"The first {MOST_ROWS} of {len(printed):,} rows; the CSV has all.")
    few = len(summary.cells) <= MOST_BARS
    if few and (outcome := evidence.index or evidence.incidence):
        points = _numbers(
            [{"Name": _name(c.values), **_ends(getattr(c, outcome.name))} for c in summary.cells]
        )
        across = tables.measure_name(scale, outcome.name)
        chart = _dots(points, across, ", ".join(summary.by), alt.value(COLOURS[0]))
    main = Figure(
        f"Severity{split}",
        " ".join(notes),
        _frame(summary.table()),
        chart,
        hint=hint.strip(),
        printed=printed[:MOST_ROWS],
    )
    estimated = any(share.value for cell in summary.cells for share in cell.shares.values())
    return [main, _shares(f"Grades{split}", summary, scale)] if few and estimated else [main]


def _shares(title: str, summary: Summary, scale: Scale) -> Figure:
    table = _numbers(
        [
            {"Cell": _name(cell.values), "Photos": cell.photos, "Class": name, "Order": number}
            | _ends(share)
            for cell in summary.cells
            for number, (name, share) in enumerate(cell.shares.items())
        ]
    )
    table[["Value", "Low", "High"]] /= 100
    table = table.rename(columns={"Value": "Share"})
    shares = [alt.Tooltip(f"{name}:Q", format=".1%") for name in ("Share", "Low", "High")]
    chart = (
        alt.Chart(table)
        .mark_bar()
        .encode(
            alt.X("Share:Q", axis=SHARE, stack="normalize"),
            alt.Y("Cell:N", sort=None, title=", ".join(summary.by)),
            by_class(scale),
            order="Order:Q",
            tooltip=["Cell:N", "Class:N", "Photos:Q", *shares],
        )
        .properties(height=42 * len(summary.cells))
    )
    caption = "The percentage of photos in each class."
    return Figure(title, caption, table, chart, printed=_frame(tables.shares_table(summary)))
