"""`pick`: reserves the next batch, with audit photos mixed in."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from active_learning import strategies
from active_learning.marking import photos_to_mark
from workbench.features.marks import takes_marks
from workbench.features.search import similar
from workbench.features.spec import working_encoder
from workbench.selection.conditions import from_new_conditions
from workbench.store.answers import Labels
from workbench.store.checks import CHECK_REASON
from workbench.store.photos import lot, photos_by_id
from workbench.store.project import Project
from workbench.store.queue import Request, offered, reserve, waiting
from workbench.store.splits import trainable, training_set, undrawn_audit_ids
from workbench.support.errors import WorkbenchError
from workbench.training.pool import as_pool, embedded_set

MAX_BATCH = 2000
MOST_IGNORED = 20
SIMILAR_WITHIN = 200
SIMILAR_REASON = "looks like a photo that you chose"
AUDIT_REASON = "drawn at random to measure accuracy"


@dataclass(frozen=True)
class Picked:
    id: str
    path: str
    reason: str
    mark: bool = False
    """Whether the rater should also point at the damage."""


@dataclass(frozen=True)
class Batch:
    photos: list[Picked]


def strategy_named(name: str) -> strategies.Strategy:
    if name not in strategies.STRATEGIES:
        known = ", ".join(strategies.STRATEGIES)
        raise WorkbenchError(f"The strategy must be one of {known}; got {name!r}.")
    return strategies.STRATEGIES[name]


def pick(project: Project, count: int, strategy: str = "default") -> Batch:
    """Reserves up to `count` photos that were never offered or graded."""
    if not 1 <= count <= MAX_BATCH:
        raise WorkbenchError(f"A batch must have 1 to {MAX_BATCH} photos; got {count}.")
    choose = strategy_named(strategy)
    with project.lock("pick"):
        labels, earlier = Labels(project), offered(project)
        taken = labels.answered | {row["photo_id"] for row in earlier}
        pending = {row["photo_id"] for row in waiting(project, labels)}
        seed, audit = project.settings.seed, project.settings.audit
        novel = from_new_conditions(project, labels, taken, count - round(audit * count))
        reasons = {photo.id: why for photo, why in novel}
        training = training_set(project, labels, also=pending | reasons.keys())
        files = {photo.id: photo.file(project) for photo in training.photos}
        closed = taken | {photo_id for photo_id, file in files.items() if not file}
        # Never a fine-tuned network's features: they have memorised the labels, and show no doubt.
        embedded = embedded_set(project, working_encoder(project), training)
        pool = as_pool(project, embedded, training, pending | reasons.keys(), closed)

        # The audit share is kept over all batches, so that small ones add up.
        asked = [row["drawn"] for row in earlier if row["batch"] and row["reason"] != CHECK_REASON]
        room = count - len(novel)
        due = round(audit * (len(asked) + count)) - sum(asked)
        due = max(min(due, room), room - len(pool.candidates), 0)
        drawn, free = _draw_audit(project, labels, due, {row["photo_id"] for row in earlier})
        files |= drawn
        picks = strategies.pick(pool, room - len(drawn), choose, seed)
        reasons |= {embedded.photos[one.row].id: one.reason for one in picks}
        reasons |= dict.fromkeys(drawn, AUDIT_REASON)
        marked = set()
        if _wants_marks(project, labels, earlier):
            awaited = sum(row["mark"] for row in earlier if row["photo_id"] in pending)
            rows, rng = [one.row for one in picks], np.random.default_rng(seed)
            marked = {embedded.photos[row].id for row in photos_to_mark(pool, rows, awaited, rng)}
        order = sorted(reasons, key=lambda photo_id: lot(project, "order", photo_id))
        reserve(
            project,
            [Request(key, reasons[key], drawn=key in drawn, mark=key in marked) for key in order],
            [Request(key, AUDIT_REASON, drawn=True) for key in free],
        )
    return Batch([Picked(key, str(files[key]), reasons[key], key in marked) for key in order])


def _wants_marks(project: Project, labels: Labels, earlier: Sequence[sqlite3.Row]) -> bool:
    """Not once raters have passed over many requests, which they are free to do."""
    if not (project.settings.raters.marks and takes_marks(project, working_encoder(project))):
        return False
    asked = [row["photo_id"] for row in earlier if row["mark"] and row["photo_id"] in labels.of]
    damaged = [key for key in asked if labels.of[key] != project.scale.healthy_number]
    return sum(key not in labels.marks for key in damaged) < MOST_IGNORED


def pick_similar(project: Project, photo_id: str, count: int = 10) -> Batch:
    """Reserves the free training photos that look most like one photo, but not its twins."""
    with project.lock("pick"):
        taken = Labels(project).answered | {row["photo_id"] for row in offered(project)}
        alike = similar(project, photo_id, SIMILAR_WITHIN)
        twins = {photo.twin for photo in photos_by_id(project, {*taken, photo_id})}
        picked: list[Picked] = []
        for photo in trainable(alike):
            if len(picked) < count and photo.twin not in twins and (file := photo.file(project)):
                twins.add(photo.twin)
                picked.append(Picked(photo.id, str(file), SIMILAR_REASON))
        reserve(project, [Request(one.id, one.reason) for one in picked])
    return Batch(picked)


def _draw_audit(
    project: Project, labels: Labels, count: int, offered_before: set[str]
) -> tuple[dict[str, Path], list[str]]:
    """The next `count` audit photos to grade, and those drawn on the way that need no request."""
    drawn: dict[str, Path] = {}
    free = []
    for photo_id in undrawn_audit_ids(project):
        if len(drawn) == count:
            break
        if photo_id in labels.of or photo_id in offered_before:
            free.append(photo_id)
        elif photo_id not in labels.answered and (
            file := photos_by_id(project, [photo_id])[0].file(project)
        ):
            drawn[photo_id] = file
    return drawn, free
