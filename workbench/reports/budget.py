"""Labels spent against accuracy: how good the model is, and whether more grading is worth it."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from workbench.analysis.evaluation import Evaluation, budget_curve
from workbench.analysis.status import Status, status
from workbench.reports.figures import Figure, curves, interval_in_words, with_interval
from workbench.reports.wording import BUDGET_SPENT, todays_outlook
from workbench.store.answers import LONGEST_LOOK, Labels
from workbench.store.project import Project

MEASURES = {"Accuracy": "accuracy", "Macro-F1": "macro_f1"}
GRADES, HOURS = "Grades given", "Expert hours"
WORTH_IT = "Is more grading worth it?"


def expert_hours(labels: Labels, until: str | None = None) -> float:
    """From the times that Label Studio recorded. Imported grades have none."""
    seconds = {
        (answer.photo_id, answer.key): answer.seconds
        for answer in labels.log
        if answer.seconds and (until is None or answer.at <= until)
    }
    return sum(min(one, LONGEST_LOOK) for one in seconds.values()) / 3600


def measured(
    rounds: Sequence[Evaluation], labels: Labels, measure: str = "Accuracy", cost: str = GRADES
) -> Figure:
    title = "Labels spent against accuracy"
    if not rounds:
        return Figure(title, "The curve starts with the first model.")
    if not (scored := [one for one in rounds if getattr(one, MEASURES[measure])]):
        return Figure(title, "No model can be scored yet.", hint=rounds[-1].note)
    table = pd.DataFrame(
        {
            "Model": one.model.id,
            "In use": one.model.current,
            GRADES: one.model.spent,
            HOURS: round(expert_hours(labels, one.model.at), 2),
            "Photos scored": one.photos,
            **with_interval(measure, getattr(one, MEASURES[measure])),
        }
        for one in scored
    )
    if not expert_hours(labels):
        table = table.drop(columns=HOURS)
    ring = (
        alt.Chart(table[table["In use"]])
        .mark_point(size=240, color="#d55e00", strokeWidth=2.5, opacity=1, tooltip=False)
        .encode(alt.X(f"{cost}:Q"), alt.Y(f"{measure}:Q", title=measure))
    )
    caption = (
        "Each round's model, scored anew, with a 95% band. A ring marks the one in use. Audit and "
        f"repeat grades count as given. {scored[-1].about}"
    )
    if left_out := [str(one.model.id) for one in rounds if not one.accuracy]:
        caption += f" Models without a figure: {', '.join(left_out)}."
    chart = curves(table, cost, measure) + ring
    return Figure(title, caption, table, chart, printed=interval_in_words(table, measure))


def verdict(now: Status) -> str:
    """A word or two that answers `WORTH_IT`."""
    if now.photos and now.labelled + now.cannot_grade >= now.photos:
        return "Every photo is graded"
    if now.new_conditions:
        return "Yes, for the new photos"
    if not now.forecast:
        return "Too early to say"
    if now.forecast["stop"]:
        return "Hardly"
    return "Yes" if now.forecast["gain"]["low"] > 0 else "Probably"


def forecast(now: Status) -> Figure:
    words = todays_outlook(now) or "The next training makes a forecast."
    return Figure(WORTH_IT, words, hint=BUDGET_SPENT if now.budget_spent else "")


def figures(project: Project) -> list[Figure]:
    return [measured(budget_curve(project), Labels(project)), forecast(status(project))]
