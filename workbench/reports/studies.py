"""The latest explanation, simulation, comparison and sweep, as figures."""

from dataclasses import replace

import altair as alt
import pandas as pd

from workbench.analysis.results import (
    BACKGROUND_UNCHECKED,
    CHECKED_FROM,
    Comparison,
    Confounder,
    Contrast,
    Explanation,
    Spread,
    Sweep,
)
from workbench.analysis.saved import latest
from workbench.analysis.simulating import MIN_LABELS, Simulation
from workbench.analysis.status import Status, status
from workbench.reports.budget import MEASURES
from workbench.reports.figures import SHARE, Figure, curves, interval_in_words, with_interval
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted, decimal, percent, points

NOT_COMPARED = (
    f"Not checked: that needs labelled photos from {CHECKED_FROM} groups, which differ in it."
)


def comparison(found: Comparison) -> list[Figure]:
    def table(title: str, rows: list[Contrast]) -> pd.DataFrame:
        return pd.DataFrame(
            {
                title: one.name,
                "Photos": one.photos,
                f"A: {found.first}": percent(one.first),
                f"B: {found.second}": percent(one.second),
                "A less B": points(one.difference),
                "p": f"{one.p:.3f}" if one.p >= 0.001 else "<0.001",
            }
            for one in rows
        )

    caption = (
        "Five grouped folds of the training labels, with 95% intervals. Differences are means over "
        "the folds, by the corrected resampled t-test. Picked photos are harder than the rest, so "
        "compare the columns and do not quote them."
    )
    stressed = "The same models on a sample of each fold. Hiding a part can hide the damage too."
    return [
        Figure("Two methods compared", caption, table("Figure", found.figures)),
        Figure("Accuracy on worse photos", stressed, table("Change", found.stress)),
    ]


def sweep_plot(found: Sweep) -> Figure:
    table = pd.DataFrame(
        {"Model": one.model, "Backbone": one.backbone, "Size": one.size, "ms": one.ms}
        | with_interval("Accuracy", one.accuracy)
        | {"Macro recall": one.macro_recall.value, "Missed": one.missed and one.missed.value}
        for one in found.trials
    )
    where = "your device" if found.on_device else "this computer"
    base = alt.Chart(table.dropna(subset="ms")).encode(
        alt.X(
            "ms:Q",
            title=f"Milliseconds a photo on {where}",
            scale=alt.Scale(type="log", nice=False, padding=30),
        ),
        alt.Y("Accuracy:Q", title="Accuracy", axis=SHARE, scale=alt.Scale(zero=False)),
        alt.Color("Backbone:N", legend=alt.Legend(columns=1, symbolOpacity=1)),
    )
    chart = alt.layer(
        base.mark_rule(opacity=0.35).encode(y="Low:Q", y2="High:Q"),
        base.mark_line(point=True).encode(order="Size:Q", tooltip=["Model", "Size", "ms"]),
        base.mark_text(dx=6, dy=-9, align="left").encode(text="Size:Q"),
    )
    caption = (
        f"Each point is an input size, scored on {found.trials[0].photos} held-out training "
        "labels, with its 95% interval. Latency is from file to label, at batch 12."
    )
    printed = interval_in_words(
        table[["Model", "Backbone", "Size", "ms", "Accuracy", "Low", "High"]], "Accuracy"
    )
    return Figure(
        "Accuracy against latency",
        caption,
        table,
        chart.properties(height=280),
        printed=printed.round(1),
    )


def decisions(found: Sweep) -> Figure:
    trials = {one.model: one for one in found.trials}
    rows = [
        {
            "Aim": aim,
            "Model": str(one.model),
            "Backbone": f"{one.backbone} at {one.size}",
            "Accuracy": percent(one.accuracy),
            "Missed": percent(one.missed) if one.missed else "",
            "ms": f"{one.ms:.1f}" if one.ms else "",
        }
        if (one := trials.get(number or 0))
        else {"Aim": aim, "Model": "none"}
        for aim, number in found.decisions.items()
    ]
    return Figure(
        "Which model to take",
        "Real time is at least 20 photos a second.",
        pd.DataFrame(rows).fillna(""),
        hint="`workbench models --use N` takes one.",
    )


def attention(found: Explanation) -> Figure:
    def share(spread: Spread) -> str:
        return f"{100 * spread.mean:.1f} ± {100 * spread.sd:.1f}"

    table = pd.DataFrame(
        {"Model says": one.label, "Confidence": one.confidence, "Photos": one.photos}
        | {
            f"On {region} (chance)": f"{share(spread)} ({100 * one.by_chance[region]:.1f})"
            for region, spread in one.shares.items()
        }
        | {
            "Entropy": f"{one.entropy.mean:.2f} ± {one.entropy.sd:.2f}",
            "Coverage": share(one.coverage),
        }
        for one in found.attention
    )
    caption = (
        f"Model {found.model} on {counted(found.photos, 'photo')}: where the pixels from 0.8 of "
        "each map's peak lie, as mean ± SD in percent. Regions come from "
        f"{'your masks' if found.from_masks else 'colour'}. Entropy is of those shares, in bits, "
        "and coverage is the hot pixels' share of the photo."
    )
    if lesions := found.on_lesions:
        caption += (
            f" On the {lesions.photos} photos with lesions, {percent(lesions.share)} of the hot "
            f"pixels lie on them. Chance gives {lesions.by_chance.value:.1%}, or "
            f"{lesions.by_chance_on_the_leaf.value:.1%} within the leaf."
        )
    return Figure("Where the model looks", caption, table)


def _association(one: Confounder) -> str:
    words = f"Cramér's V with the grade is {one.strength:.2f} (p = {one.p:.3f})"
    words += ", within treatments." if one.within_treatments else "."
    if one.by_design:
        words += " In a trial the grade is meant to change with the date, so this is not judged."
    return words


def checks(found: Explanation) -> Figure:
    """Names what was not checked too, so that silence clears nothing."""
    results = dict.fromkeys(("date", "site"), NOT_COMPARED)
    for one in found.confounders:
        results[one.name] = _association(one)
    background = BACKGROUND_UNCHECKED
    if swapped := found.background:
        background = (
            f"On {counted(swapped.photos, 'photo')}, its colours alone give the class with kappa "
            f"{decimal(swapped.tells_grade)}. Swapped, it pulls the model by "
            f"{points(swapped.pull)} points."
        )
    table = pd.DataFrame(
        {"Check": name.capitalize(), "Result": result}
        for name, result in {"background": background, **results}.items()
    )
    outcome = "See the warnings." if found.warnings else "No check that was made gave a warning."
    return Figure("Checks for shortcuts", f"Model {found.model}. {outcome}", table)


def explanation(project: Project, now: Status) -> list[Figure]:
    if not now.model:
        return []
    found, shown = latest(project, Explanation), []
    if not found or found.model != now.model.id:
        words = f"Model {now.model.id}, which is in use, has not been checked for shortcuts."
        hint = "`workbench explain` checks background, date and site."
        shown.append(Figure("Not checked", words, hint=hint, warning=True))
    if found:
        shown += [Figure("A possible shortcut", words, warning=True) for words in found.warnings]
        notes = [note for note in found.notes if note != BACKGROUND_UNCHECKED]
        shown += [checks(found), replace(attention(found), hint=" ".join(notes))]
    return shown


def simulation(found: Simulation, measure: str = "Macro-F1") -> Figure:
    table = pd.DataFrame(
        {"Strategy": one.strategy, "Training labels": labels, **with_interval(measure, score)}
        for one in sorted(found.strategies, key=lambda one: one.strategy != "default")
        for labels, score in zip(found.budgets, getattr(one, MEASURES[measure]), strict=True)
    )
    needed = [
        f"{one.strategy} with {counted(one.labels_to_target, 'label')}"
        if one.labels_to_target
        else f"{one.strategy} at no budget"
        for one in found.strategies
    ]
    caption = (
        f"A macro-F1 of {found.target:.1%} is reached by {'; '.join(needed)}. This is the loop "
        f"replayed on this project's labels, over {counted(found.seeds, 'seed')} with about "
        f"{found.test_photos} held-out photos each, and 95% intervals. If the labels were actively "
        "picked, compare these curves with each other and not with the measured one."
    )
    chart = curves(table, "Training labels", measure, "Strategy")
    printed = interval_in_words(table, measure)
    return Figure("Ways of picking, simulated", caption, table, chart, printed=printed)


def _simulated(project: Project, now: Status) -> list[Figure]:
    if found := latest(project, Simulation):
        return [simulation(found)]
    if now.training_labels < MIN_LABELS:
        return []
    hint = "`workbench simulate` compares ways of picking on this project's labels."
    return [Figure("Ways of picking, simulated", "", hint=hint)]


def _compared(project: Project, now: Status) -> list[Figure]:
    found = latest(project, Comparison)
    return comparison(found) if found else []


def _swept(project: Project, now: Status) -> list[Figure]:
    found = latest(project, Sweep)
    return [sweep_plot(found), decisions(found)] if found else []


def figures(project: Project) -> list[Figure]:
    now, found = status(project), []
    for study in (explanation, _simulated, _compared, _swept):
        try:
            found += study(project, now)
        except WorkbenchError as error:
            words = "Its results cannot be read."
            found.append(Figure("A study is missing", words, hint=str(error), warning=True))
    return found
