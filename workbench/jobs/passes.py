"""`run`: one unattended pass. A step that fails is reported, and the others still run."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import workbench
from workbench.delivery.publishing import publish
from workbench.errors import WorkbenchError, listed
from workbench.jobs.budget import allowance
from workbench.labels.answers import Labels
from workbench.photos.catalogue import all_photos, out_of_reach
from workbench.photos.metadata import remembered
from workbench.photos.scanning import scan
from workbench.picking.queue import offered, waiting
from workbench.project.folder import Project, now
from workbench.project.status import needs_training
from workbench.studio.access import stored
from workbench.training.inputs import training_labels
from workbench.training.versions import NETWORK, versions

FINETUNE_FROM, FINETUNE_GROWTH = 150, 1.2
PAUSE_POLLS = 12


@dataclass
class Pass:
    at: str = field(default_factory=now)
    count: int = 1
    """Passes in a row with the same outcome share a record."""
    done: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def attempt(self, step: Callable[[], Iterable[str]]) -> None:
        try:
            for line in step():
                self.done.append(line)
        except Exception as error:  # Nobody is watching, so even a surprise goes on record.
            why = str(error) if isinstance(error, WorkbenchError | OSError) else repr(error)
            if why not in self.failed:
                self.failed.append(why)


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
        this.attempt(lambda: _finetune(project))
    with project.lock("run", wait=heavy):
        this.attempt(lambda: _new_photos(project))
        this.attempt(lambda: _sync(project, url, token))
        labels = Labels(project)
        pause = timedelta(seconds=PAUSE_POLLS * project.settings.jobs.poll_seconds)
        since, until = ((datetime.now(UTC) + sign * pause).isoformat() for sign in (-1, 1))
        grading = patient and any(since < a.at < until for a in labels.log if a.seconds)
        low = len(waiting(project, labels)) <= project.settings.jobs.queue // 2
        if (low or not grading) and needs_training(project, labels):
            this.attempt(lambda: _train(project))
        if low:
            this.attempt(lambda: _refill(project, labels, url, token))
        if not grading:
            this.attempt(lambda: publish(project))
        _record(project, this)
    return this


def passes(project: Project) -> list[Pass]:
    rows = project.db.execute("SELECT * FROM passes ORDER BY id")
    return [Pass(r["at"], r["count"], json.loads(r["done"]), json.loads(r["failed"])) for r in rows]


def _new_photos(project: Project) -> Iterator[str]:
    sources = {
        project.folder / path: flag for path, flag in project.db.execute("SELECT * FROM sources")
    }
    gone = {path for path in sources if not path.exists()}
    for from_folders in (False, True):
        paths = [
            path for path, flag in sources.items() if flag == from_folders and path not in gone
        ]
        pending = project.recall("regroup") or any(remembered(project).values())
        if paths and (pending or scan(project, paths, retry=False).changed):
            from workbench.photos.novelty import unlike_the_labelled

            added = workbench.add(project, paths, labels_from_folders=from_folders)
            yield f"Added {added.added} photos; {len(added.unreadable)} files are unreadable."
            if strange := unlike_the_labelled(project, set(added.ids)):
                yield f"{len(strange)} new photos look unlike the labelled ones:{listed(strange)}"
    # A folder that was moved and added again is no loss.
    if gone and (
        away := [photo for photo in all_photos(project) if photo.paths and not photo.file(project)]
    ):
        raise out_of_reach(away)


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


def _finetune(project: Project) -> Iterator[str]:
    last = max((one.labels for one in versions(project) if one.kind == NETWORK), default=0)
    if len(training_labels(project, Labels(project))) >= max(FINETUNE_FROM, FINETUNE_GROWTH * last):
        network = workbench.finetune(project, project.settings.jobs.heavy_minutes, unattended=True)
        yield from [network.verdict] if network else []


def _refill(project: Project, labels: Labels, url: str | None, token: str | None) -> Iterator[str]:
    pending = len(waiting(project, labels))
    wanted = project.settings.jobs.queue - pending
    taken = labels.answered | {row["photo_id"] for row in offered(project)}
    query = "SELECT count(*) FROM photos WHERE audit IS NOT NULL AND NOT removed"
    if not wanted or project.db.execute(query).fetchone()[0] <= len(taken):
        return
    if not (count := int(min(wanted, allowance(project, labels, pending)))):
        yield "The label budget is spent, so the queue is not refilled."
    elif picked := workbench.pick(project, count).photos:
        yield f"Picked {len(picked)} photos."
        yield from _sync(project, url, token)


def _record(project: Project, this: Pass) -> None:
    outcome = {"done": json.dumps(this.done), "failed": json.dumps(this.failed)}
    repeated = project.db.execute(
        "UPDATE passes SET until = :at, count = count + 1"
        " WHERE id = (SELECT max(id) FROM passes) AND done = :done AND failed = :failed",
        {"at": this.at, **outcome},
    )
    if not repeated.rowcount:
        project.insert("passes", at=this.at, until=this.at, count=1, **outcome)
