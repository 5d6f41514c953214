"""Finds the cameras, sites and dates whose photos look unlike the labelled ones."""

from collections import Counter

from active_learning.arrays import numbered
from active_learning.novelty import shares_beyond
from workbench.features.embedding import Embedder
from workbench.features.novelty import MIN_LABELS
from workbench.features.spec import stock_encoder
from workbench.store.answers import Labels
from workbench.store.conditions import (
    ENOUGH_LABELS,
    Condition,
    condition_sizes,
    conditions_of,
    photos_from,
    set_new_conditions,
)
from workbench.store.photos import Photo, photos_by_id
from workbench.store.project import Project
from workbench.store.splits import trainable

MIN_PHOTOS = 10
SAMPLE, MOST_CONDITIONS, MOST_LABELS = 40, 100, 1000
UNLIKE_FROM = 0.5
"""The share of a condition's photos that must be strange."""


def find_new_conditions(project: Project, labels: Labels | None = None) -> list[Condition]:
    """Looks anew, and stores the result for `new_conditions`. The largest come first."""
    labelled = trainable(photos_by_id(project, (labels or Labels(project)).of))
    counts = Counter(pair for photo in labelled for pair in conditions_of(photo).items())
    thin = [
        Condition(column, value, photos, counts[column, value])
        for (column, value), photos in condition_sizes(project).items()
        if photos >= MIN_PHOTOS and counts[column, value] < ENOUGH_LABELS
    ]
    thin.sort(key=lambda condition: -condition.photos)
    found = _unlike(project, thin, labelled) if thin and len(labelled) >= MIN_LABELS else []
    set_new_conditions(project, found)
    return found


def _unlike(project: Project, thin: list[Condition], labelled: list[Photo]) -> list[Condition]:
    embedder = Embedder(project, stock_encoder(project))
    known = embedder.embedded(labelled[:MOST_LABELS])
    if len(known.photos) < MIN_LABELS:
        return []
    ids, samples = {photo.id for photo in labelled}, {}
    for condition in thin[:MOST_CONDITIONS]:
        photos = trainable(photos_from(project, condition, SAMPLE + condition.labels))
        sample = embedder.embedded([photo for photo in photos if photo.id not in ids])
        if len(sample.photos) >= MIN_PHOTOS // 2:
            samples[condition] = sample.features
    groups = numbered(photo.group_id for photo in known.photos)
    shares = shares_beyond(known.features, groups, known.widths, list(samples.values()))
    return [one for one, share in zip(samples, shares, strict=True) if share >= UNLIKE_FROM]
