"""`run`: one unattended pass. A step that fails is reported, and the others still run."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta

import workbench
from workbench.analysis.status import needs_training
from workbench.commands.new_photos import add_new_photos
from workbench.commands.publishing import publish
from workbench.commands.refilling import refill
from workbench.commands.small_models import keep_small_model
from workbench.selection.budget import allowance
from workbench.store.access import stored
from workbench.store.answers import Labels
from workbench.store.backbones import backbone_in_use, backbones
from workbench.store.passes import Pass, record_pass
from workbench.store.photos import count_photos
from workbench.store.project import Project
from workbench.store.queue import waiting
from workbench.store.splits import training_labels
from workbench.store.versions import NETWORK, versions
from workbench.support.errors import WorkbenchError
from workbench.training.candidates import ENOUGH_LABELS

FINETUNE_FROM, FINETUNE_GROWTH = 150, 1.2
PRETRAIN_FROM, PRETRAIN_GROWTH = 500, 2
"""In photos."""
PAUSE_POLLS = 12


def _attempt(this: Pass, step: Callable[[], Iterable[str]]) -> None:
    try:
        for line in step():
            this.done.append(line)
    except Exception as error:  # Nobody is watching, so even a surprise goes on record.
        why = str(error) if isinstance(error, WorkbenchError | OSError) else repr(error)
        if why not in this.failed:
            this.failed.append(why)


def run(
    project: Project,
    heavy: bool = False,
    url: str | None = None,
    token: str | None = None,
    patient: bool = False,
) -> Pass:
    """A `patient` pass, one of many, leaves slow work until raters pause or the queue runs low."""
    this = Pass()
    if heavy:  # Outside the lock, so that quick passes keep the queue full meanwhile.
        _attempt(this, lambda: _pretrain(project))
        _attempt(this, lambda: _finetune(project))
        _attempt(this, lambda: keep_small_model(project, heavy=True))
    with project.lock("run", wait=heavy):
        _attempt(this, lambda: add_new_photos(project))
        _attempt(this, lambda: _sync(project, url, token))
        labels = Labels(project)
        pause = timedelta(seconds=PAUSE_POLLS * project.settings.jobs.poll_seconds)
        since, until = ((datetime.now(UTC) + sign * pause).isoformat() for sign in (-1, 1))
        grading = patient and any(since < a.at < until for a in labels.log if a.seconds)
        low = len(waiting(project, labels)) <= project.settings.jobs.queue // 2
        if (low or not grading) and needs_training(project, labels):
            _attempt(this, lambda: _train(project))
        if low:
            _attempt(this, lambda: refill(project, labels, lambda: _sync(project, url, token)))
        if not grading:
            _attempt(this, lambda: publish(project))
        record_pass(project, this)
    return this


def _sync(project: Project, url: str | None, token: str | None) -> Iterator[str]:
    if url or stored(project, "current"):
        synced = workbench.sync(project, url, token)
        if synced.pulled:
            yield f"Fetched {synced.pulled} answers."
        if synced.pushed:
            yield f"Sent {synced.pushed} photos."
        yield from synced.notes


def _train(project: Project) -> Iterator[str]:
    model = workbench.train(project, unattended=True)
    yield f"Trained model {model.id} on {model.labels} labels. {model.verdict}"
    labels = Labels(project)
    room = allowance(project, labels, len(waiting(project, labels)))
    if model.current and (count := int(min(project.settings.raters.second_looks, room))):
        yield from (
            f"Second look at {one.path}." for one in workbench.review(project, count).photos
        )
    workbench.budget_curve(project)  # Caches the features that the dashboard will ask for.


def _pretrain(project: Project) -> Iterator[str]:
    """SwAV gets one trial, once the labels can judge it. Where it wins, it follows the pool."""
    photos, last = count_photos(project), project.recall("photos at pretraining") or 0
    if photos < max(PRETRAIN_FROM, PRETRAIN_GROWTH * last):
        return
    if len(training_labels(project, Labels(project))) < ENOUGH_LABELS:
        return
    winner = backbone_in_use(project)
    if backbones(project) and (not winner or winner.forced):
        return
    done = workbench.pretrain(project, project.settings.jobs.heavy_minutes)
    project.remember("photos at pretraining", photos)
    if done:
        yield f"Ran SwAV on {done.photos} photos. {done.backbone.verdict}"


def _finetune(project: Project) -> Iterator[str]:
    last = max((one.labels for one in versions(project) if one.kind == NETWORK), default=0)
    if len(training_labels(project, Labels(project))) >= max(FINETUNE_FROM, FINETUNE_GROWTH * last):
        network = workbench.finetune(project, project.settings.jobs.heavy_minutes, unattended=True)
        yield from [network.verdict] if network else []
