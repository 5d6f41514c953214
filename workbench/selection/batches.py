"""`pick`: reserves the next batch, with audit photos mixed in."""

from dataclasses import dataclass, replace
from pathlib import Path

from active_learning import strategies
from workbench.features.search import similar
from workbench.features.spec import working_encoder
from workbench.models.model import adopted_network
from workbench.store.answers import Labels
from workbench.store.photos import lot, photos_by_id
from workbench.store.project import Project
from workbench.store.queue import Request, offered, reserve, waiting
from workbench.store.splits import trainable, training_set, undrawn_audit_ids
from workbench.support.errors import WorkbenchError
from workbench.training.pool import as_pool, embedded_set

MAX_BATCH = 2000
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
        training = training_set(project, labels, also=pending)
        files = {photo.id: photo.file(project) for photo in training.photos}
        closed = taken | {photo_id for photo_id, file in files.items() if not file}
        encoder = working_encoder(project)
        if network := adopted_network(project):
            encoder = replace(encoder, branches=encoder.branches + network.encoder.branches)
        embedded = embedded_set(project, encoder, training)
        pool = as_pool(project, embedded, labels.of, pending, closed)

        # The audit share is kept over all batches, so that small ones add up.
        asked = [row["drawn"] for row in earlier if row["batch"]]
        due = round(project.settings.audit * (len(asked) + count)) - sum(asked)
        due = max(min(due, count), count - len(pool.candidates), 0)
        drawn, free = _draw_audit(project, labels, due)
        files |= drawn
        picks = strategies.pick(pool, count - len(drawn), choose, project.settings.seed)
        reasons = {embedded.photos[one.row].id: one.reason for one in picks}
        reasons |= dict.fromkeys(drawn, AUDIT_REASON)
        order = sorted(reasons, key=lambda photo_id: lot(project, "order", photo_id))
        reserve(
            project,
            [Request(key, reasons[key], drawn=key in drawn) for key in order],
            [Request(key, AUDIT_REASON, drawn=True) for key in free],
        )
    return Batch([Picked(key, str(files[key]), reasons[key]) for key in order])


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


def _draw_audit(project: Project, labels: Labels, count: int) -> tuple[dict[str, Path], list[str]]:
    """The next `count` audit photos to grade, and those drawn on the way that have a label."""
    drawn: dict[str, Path] = {}
    free = []
    for photo_id in undrawn_audit_ids(project):
        if len(drawn) == count:
            break
        if photo_id in labels.of:
            free.append(photo_id)
        elif photo_id not in labels.answered and (
            file := photos_by_id(project, [photo_id])[0].file(project)
        ):
            drawn[photo_id] = file
    return drawn, free
