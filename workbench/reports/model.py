"""How good the model in use is, and what its errors are."""

import altair as alt
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, roc_curve

from active_learning import metrics
from workbench.analysis.evaluation import Evaluation, evaluate_with_answers
from workbench.analysis.scoring import Scored, cross_validated
from workbench.models.storing import costed, load_model
from workbench.reports.figures import (
    COLOURS,
    SHARE,
    Figure,
    diagonal,
    interval_in_words,
    with_interval,
)
from workbench.reports.wording import cost_in_force
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.scales import Scale
from workbench.store.versions import miss_cost
from workbench.support.formatting import counted, percent
from workbench.training.quick import SIDE_BY_SIDE

NO_MODEL = "There is no model yet."
COSTS = (1, 2, 3, 5, 10, 20)
PHOTOS_PER_BIN = 15
PHONE_LETTERS = 32
"""About as many as fit across a chart on a phone."""


def figures(project: Project) -> list[Figure]:
    if not project.recall("model"):
        return [Figure("Accuracy", NO_MODEL)]
    (result, scored), scale = evaluate_with_answers(project), project.scale
    if not scored:
        return [Figure("Accuracy", f"Model {result.model.id} has no figure.", hint=result.note)]
    summary = pd.DataFrame(
        {"Figure": name, "Value (95% interval)": text} for name, text in result.figures.items()
    )
    per_class = pd.DataFrame(
        {"Class": one.name, "Photos": one.photos}
        | {
            name.capitalize(): percent(figure) if (figure := getattr(one, name)) else "no photos"
            for name in ("sensitivity", "specificity", "precision")
        }
        for one in result.classes
    )
    return [
        Figure(
            "Accuracy",
            f"Model {result.model.id}. {result.about} The macro figures count every class equally. "
            f"Kappa is agreement beyond chance. {cost_in_force(miss_cost(project))}".strip(),
            summary,
        ),
        Figure(
            "Each class",
            "Sensitivity: of the photos in a class, the share found. Specificity: of the others, "
            "the share kept out of it. Precision: of those put in it, the share that belong.",
            per_class,
        ),
        _confusion(result, scale),
        _roc(scored, scale),
        _calibration(scored),
    ]


def _confusion(result: Evaluation, scale: Scale) -> Figure:
    table = pd.DataFrame(
        {"Expert": scale.classes[row], "Model": scale.classes[column], "Photos": count}
        for (row, column), count in np.ndenumerate(result.confusion)
    )
    level = len(scale.classes) * max(map(len, scale.classes)) <= PHONE_LETTERS
    base = alt.Chart(table).encode(
        alt.X(
            "Model:N",
            sort=scale.classes,
            axis=alt.Axis(labelAngle=0 if level else -45),
        ),
        alt.Y("Expert:N", sort=scale.classes),
    )
    shade = alt.Color(
        "Photos:Q", scale=alt.Scale(range=["#f4f8f6", "#5bbf9b"], interpolate="rgb"), legend=None
    )
    chart = base.mark_rect().encode(shade) + base.mark_text(size=15).encode(text="Photos:Q")
    rows = [[name, *counts] for name, counts in zip(scale.classes, result.confusion, strict=True)]
    return Figure(
        "What it confuses",
        "Photos on the diagonal were graded as the expert graded them.",
        table,
        chart.properties(height=45 * len(scale.classes)),
        printed=pd.DataFrame(rows, columns=["Expert by row, model by column", *scale.classes]),
    )


def _roc(scored: Scored, scale: Scale) -> Figure:
    title, rows, areas = "Finding against false alarms (ROC)", [], []
    for number, name in enumerate(scale.classes):
        truth, shares = scored.truth == number, scored.probabilities[:, number]
        if truth.any() and not truth.all():
            area = roc_auc_score(truth, shares, sample_weight=scored.weights)
            areas.append({"Class": name, "Photos": truth.sum(), "Area": f"{area:.2f}"})
            series = f"{name}: area {area:.2f}, {counted(truth.sum(), 'photo')}"
            alarms, found, _ = roc_curve(truth, shares, sample_weight=scored.weights)
            rows += [
                {"Class": series, "False alarms": x, "Found": y}
                for x, y in zip(alarms, found, strict=True)
            ]
    if not rows:
        return Figure(title, "This needs scored photos of two classes.")
    table = pd.DataFrame(rows)
    lines = (
        alt.Chart(table)
        .mark_line()
        .encode(
            alt.X("False alarms:Q", axis=SHARE, title="False alarms"),
            alt.Y("Found:Q", axis=SHARE, title="Found"),
            alt.Color("Class:N", sort=None, legend=alt.Legend(columns=1)),
            order="Found:Q",
        )
    )
    caption = (
        "Each class against the rest. The nearer to the top left corner, the better. The areas "
        "have no interval, and are rough where a class has few photos."
    )
    chart = (lines + diagonal()).properties(height=280)
    return Figure(title, caption, table, chart, printed=pd.DataFrame(areas))


def _calibration(scored: Scored) -> Figure:
    confidence = scored.probabilities[np.arange(len(scored.predicted)), scored.predicted]
    bins = np.array_split(np.argsort(confidence), np.clip(len(confidence) // PHOTOS_PER_BIN, 1, 8))
    classes = scored.probabilities.shape[1]
    table = pd.DataFrame(
        {"Confidence": confidence[rows].mean(), "Photos": len(rows)}
        | with_interval(
            "Right",
            metrics.estimate(
                metrics.accuracy,
                scored.truth[rows],
                scored.predicted[rows],
                scored.groups[rows],
                classes,
                scored.weights[rows],
            ),
        )
        for rows in bins
    )
    base = alt.Chart(table).encode(
        alt.X("Confidence:Q", axis=SHARE, title="Confidence"), color=alt.value(COLOURS[0])
    )
    points = base.mark_circle(size=70, opacity=1).encode(
        alt.Y("Right:Q", axis=SHARE, title="Right")
    )
    chart = points + base.mark_rule().encode(y="Low:Q", y2="High:Q") + diagonal()
    caption = (
        "Near the dashed line, a confidence of 80% means right four times in "
        "five. Bars are 95% intervals."
    )
    printed = interval_in_words(table, "Right")
    printed["Confidence"] = [f"{value:.1%}" for value in table["Confidence"]]
    title = "Can its confidence be trusted?"
    return Figure(title, caption, table, chart.properties(height=280), printed=printed)


def miss_costs(project: Project) -> Figure:
    """From held-out training labels, because audit photos must decide nothing."""
    title, scale = "What each cost would do", project.scale
    if not project.recall("model"):
        return Figure(title, NO_MODEL)
    model, labels, rows = load_model(project, cost=1), Labels(project), []
    for cost in sorted({*COSTS, miss_cost(project)}):
        scored = cross_validated(project, costed(project, model, cost), labels)
        if len(scored.photos) < SIDE_BY_SIDE:
            return Figure(title, f"This needs {SIDE_BY_SIDE} held-out training labels.")
        missed = metrics.miss_cells(len(scale.classes), scale.healthy_number)
        misses, alarms = (percent(scored.estimate(metrics.rate_of(c))) for c in (missed, missed.T))
        rows.append({"Cost": f"{cost:g}", scale.missed_name: misses, "False alarms": alarms})
    caption = (
        f"On {len(scored.photos)} training labels, each predicted without its own group. Picked "
        "photos are harder than the rest, so compare the rows and do not quote them."
    )
    return Figure(title, caption, pd.DataFrame(rows))
