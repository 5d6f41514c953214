"""The part of a batch that comes from new cameras, sites and dates."""

from collections import Counter
from collections.abc import Collection
from itertools import zip_longest

from workbench.features.conditions import find_new_conditions
from workbench.store.answers import Labels
from workbench.store.conditions import ENOUGH_LABELS, Condition, conditions_of, photos_from
from workbench.store.photos import Photo, photos_by_id
from workbench.store.project import Project
from workbench.store.queue import waiting
from workbench.store.splits import trainable

BATCH_SHARE = 0.75
CANDIDATES = 200


def from_new_conditions(
    project: Project, labels: Labels, taken: Collection[str], count: int
) -> list[tuple[Photo, str]]:
    """Free training photos for up to three quarters of `count`, each with its reason.

    They are random, because the model's doubt means little where it has never been.
    """
    conditions = find_new_conditions(project, labels)
    coming = trainable(photos_by_id(project, [p["photo_id"] for p in waiting(project, labels)]))
    turns = zip_longest(*(_candidates(project, one, taken) for one in conditions))
    chosen: list[tuple[Photo, str]] = []
    for turn in turns:
        for condition, photo in zip(conditions, turn, strict=True):
            if len(chosen) >= round(BATCH_SHARE * count):
                return chosen
            asked = sum(conditions_of(p).get(condition.column) == condition.value for p in coming)
            if photo and photo not in coming and condition.labels + asked < ENOUGH_LABELS:
                coming.append(photo)
                chosen.append((photo, f"from {condition.name}, unlike the labelled photos"))
    return chosen


def _candidates(project: Project, condition: Condition, taken: Collection[str]) -> list[Photo]:
    """One from each group comes before a second from any."""
    photos = trainable(photos_from(project, condition, CANDIDATES))
    seen, turns = Counter[str | None](), {}
    for photo in photos:
        if photo.id not in taken and photo.file(project):
            turns[photo.id] = seen[photo.group_id]
            seen[photo.group_id] += 1
    return sorted((p for p in photos if p.id in turns), key=lambda photo: turns[photo.id])
