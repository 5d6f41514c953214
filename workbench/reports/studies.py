"""The latest comparison, sweep and explanation, as figures."""

import altair as alt
import pandas as pd

from workbench.analysis.results import Comparison, Contrast, Explanation, Spread, Sweep
from workbench.analysis.saved import latest
from workbench.reports.figures import SHARE, Figure, with_interval
from workbench.store.project import Project
from workbench.support.formatting import decimal, percent, points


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
        alt.Color("Backbone:N", legend=alt.Legend(labelLimit=320, symbolOpacity=1)),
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
    return Figure("Accuracy against latency", caption, table, chart.properties(height=340))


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
    caption = "Real time is at least 20 photos a second. `workbench models --use N` takes one."
    return Figure("Which model to take", caption, pd.DataFrame(rows).fillna(""))


def attention(found: Explanation) -> Figure:
    def share(spread: Spread) -> str:
        return f"{100 * spread.mean:.1f} ± {100 * spread.sd:.1f}"

    table = pd.DataFrame(
        {"Called": one.label, "Confidence": one.confidence, "Photos": one.photos}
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
        f"Model {found.model}: where the pixels from 0.8 of each map's peak lie, as mean ± SD in "
        f"percent. Regions come from {'your masks' if found.from_masks else 'colour'}. Entropy "
        "is of those shares, in bits, and coverage is the hot pixels' share of the photo."
    )
    if lesions := found.on_lesions:
        caption += (
            f" On the {lesions.photos} photos with lesions, {percent(lesions.share)} of the hot "
            f"pixels lie on them. Chance gives {lesions.by_chance.value:.1%}, or "
            f"{lesions.by_chance_on_the_leaf.value:.1%} within the leaf."
        )
    if swapped := found.background:
        caption += (
            f" Backgrounds of {swapped.photos} photos: kappa {decimal(swapped.tells_grade)} from "
            f"their colours, and {points(swapped.pull)} points of pull when swapped."
        )
    return Figure("Where the model looks", caption, table)


def figures(project: Project) -> list[Figure]:
    """Of the studies that have been run."""
    found = []
    if explained := latest(project, Explanation):
        found += [Figure("A possible shortcut", warning) for warning in explained.warnings]
        found.append(attention(explained))
    if compared := latest(project, Comparison):
        found += comparison(compared)
    if swept := latest(project, Sweep):
        found += [sweep_plot(swept), decisions(swept)]
    return found
