"""Severity by site and date, from every photo: the picked ones alone would be a biased sample."""

from collections import defaultdict
from collections.abc import Callable

import altair as alt
import numpy as np
import pandas as pd

from active_learning.arrays import Floats, numbered
from active_learning.prevalence import class_shares
from workbench.models.model import load_model
from workbench.reports.figures import SHARE, Figure, by_class, with_interval
from workbench.reports.model import NO_MODEL
from workbench.store.answers import Labels
from workbench.store.photos import Photo, count_photos, photo_sample
from workbench.store.project import Project

MOST_BARS = 60
CAPTION = (
    ": the expert's grade where there is one, and otherwise the model's "
    "probabilities. The 95% intervals, in the CSV and on hovering, cover the sampling of plants "
    "and the model's doubt, but not a bias of the model at one site or date."
)


def figures(project: Project, at_most: int | None = None) -> list[Figure]:
    if (
        not project.recall("model")
        or (model := load_model(project)).classes != project.scale.classes
    ):
        return [Figure("Severity", NO_MODEL)]
    labels, total = Labels(project), count_photos(project)
    photos, source = photo_sample(project, at_most or total), "From all photos"
    if len(photos) < total:
        source = f"From a random {len(photos):,} photos (`workbench report` uses all {total:,})"
    exact = np.eye(len(model.classes))
    beliefs = model.probabilities(project, photos) | {key: exact[n] for key, n in labels.of.items()}
    photos = [
        photo for photo in photos if photo.id in beliefs and photo.id not in labels.ungradable
    ]
    days = len({photo.day for photo in photos})
    digits = 10 if days <= MOST_BARS else 7  # Months, if there are too many days.
    return [
        _by(project, "Site", source, photos, beliefs, lambda photo: photo.site),
        _by(
            project, "Date", source, photos, beliefs, lambda photo: photo.day and photo.day[:digits]
        ),
    ]


def _by(
    project: Project,
    column: str,
    source: str,
    photos: list[Photo],
    beliefs: dict[str, Floats],
    key: Callable[[Photo], str | None],
) -> Figure:
    title, parts = f"Severity by {column.lower()}", defaultdict(list)
    for photo in photos:
        parts[key(photo) or "unknown"].append(photo)
    table = pd.DataFrame(
        {
            column: part,
            "Photos": len(members),
            "Class": project.scale.classes[number],
            "Order": number,
        }
        | with_interval("Share", share)
        for part, members in sorted(parts.items())
        for number, share in enumerate(
            class_shares(
                np.array([beliefs[p.id] for p in members]), numbered(p.group_id for p in members)
            )
        )
    )
    shares = [alt.Tooltip(f"{name}:Q", format=".1%") for name in ("Share", "Low", "High")]
    chart = (
        alt.Chart(table)
        .mark_bar()
        .encode(
            alt.X("Share:Q", axis=SHARE, scale=alt.Scale(domain=[0, 1])),
            alt.Y(f"{column}:N"),
            by_class(project.scale),
            order="Order:Q",
            tooltip=[f"{column}:N", "Class:N", "Photos:Q", *shares],
        )
    )
    hint = f" To split it, run `workbench add` with a --table that has `{column.lower()}`." * (
        list(parts) == ["unknown"]
    )
    return Figure(
        title, source + CAPTION + hint, table, chart.properties(height=130 + 26 * len(parts))
    )
