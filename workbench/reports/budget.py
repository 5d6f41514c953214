"""Labels spent against accuracy: measured, forecast and simulated."""

import json

import pandas as pd

from workbench.analysis.evaluation import budget_curve
from workbench.analysis.simulating import SAVED
from workbench.analysis.status import status
from workbench.reports.figures import Figure, curves, with_interval
from workbench.reports.wording import outlook
from workbench.store.answers import LONGEST_LOOK, Labels
from workbench.store.project import Project
from workbench.store.versions import versions

MEASURES = {"Accuracy": "accuracy", "Macro-F1": "macro_f1"}
COSTS = ["Grades given", "Expert hours"]


def expert_hours(labels: Labels, until: str = "9") -> float:
    """From the times that Label Studio recorded."""
    seconds = {(a.photo_id, a.key): a.seconds for a in labels.log if a.seconds and a.at <= until}
    return sum(min(one, LONGEST_LOOK) for one in seconds.values()) / 3600


def measured(project: Project, measure: str = "Accuracy", cost: str = COSTS[0]) -> Figure:
    title, rounds, labels = (
        "Labels spent against accuracy",
        budget_curve(project),
        Labels(project),
    )
    if not rounds:
        return Figure(
            title,
            f"The curve starts with the first model. Next: `{status(project).next}`",
        )
    if not (scored := [one for one in rounds if one.accuracy]):
        return Figure(title, rounds[-1].note)
    table = pd.DataFrame(
        {
            "Model": one.model.id,
            "Grades given": one.model.spent,
            "Expert hours": expert_hours(labels, one.model.at),
            "Audit photos": one.photos,
            **with_interval(measure, getattr(one, MEASURES[measure])),
        }
        for one in scored
    )
    caption = (
        f"Every round's model, scored on today's {scored[-1].photos} audit photos from "
        f"{scored[-1].groups} groups. They were drawn at random and never train. The band is "
        "a 95% interval. Audit and repeat grades count as given."
    )
    return Figure(title, caption, table, curves(table, cost, measure))


def forecast(project: Project) -> Figure:
    ahead = next((one.forecast for one in versions(project) if one.current), None)
    return Figure(
        "Are more labels worth it?", outlook(ahead) or "`workbench train` makes a forecast."
    )


def simulated(project: Project, measure: str = "Accuracy") -> Figure:
    title = "Ways of picking, simulated"
    if not (project.folder / SAVED).exists():
        return Figure(
            title, "Once many photos have labels, `workbench simulate` compares ways of picking."
        )
    saved = json.loads((project.folder / SAVED).read_bytes())
    table = pd.DataFrame(
        {"Strategy": result["strategy"], "Training labels": labels, **with_interval(measure, score)}
        for result in sorted(saved["strategies"], key=lambda one: one["strategy"] != "default")
        for labels, score in zip(saved["budgets"], result[MEASURES[measure]], strict=True)
    )
    caption = (
        f"The loop replayed on this project's labels: {saved['seeds']} seeds, each scored on about "
        f"{saved['test_photos']} held-out photos, with 95% intervals. If the labels were actively "
        "picked, compare these curves with each other and not with the measured one."
    )
    return Figure(title, caption, table, curves(table, "Training labels", measure, "Strategy"))


def figures(project: Project) -> list[Figure]:
    return [measured(project), forecast(project), simulated(project)]
