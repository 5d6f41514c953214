"""`doctor`: finds what is misconfigured."""

import io
import shutil
from collections.abc import Callable
from dataclasses import dataclass

import httpx

from exporters.runtime.preprocess import UNREADABLE, open_photo
from workbench.commands.cron import cron_trigger
from workbench.label_studio.client import connected
from workbench.label_studio.queues import Queues
from workbench.models.storing import load_model
from workbench.store import access
from workbench.store.answers import Labels
from workbench.store.health import database_fault
from workbench.store.photos import all_photos, out_of_reach, photos_by_id
from workbench.store.project import Project
from workbench.store.queue import team
from workbench.support.errors import WorkbenchError

LEAST_FREE_BYTES = 2**30


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    finding: str


def doctor(project: Project, url: str | None = None, token: str | None = None) -> list[Check]:
    checks: dict[str, Callable[[Project], str]] = {
        "Database": _database,
        "Disk": _disk,
        "Photos": _photos,
        "Labels": lambda _: f"{len(Labels(project).of)} photos have a label of today's scale.",
        "Model": _model,
        "Schedule": _schedule,
        "Label Studio": lambda _: _studio(project, url, token),
    }
    found = []
    for name, check in checks.items():
        try:
            found.append(Check(name, True, check(project)))
        except (WorkbenchError, OSError) as error:
            found.append(Check(name, False, str(error)))
    return found


def _database(project: Project) -> str:
    if finding := database_fault(project):
        raise WorkbenchError(f"It is damaged: {finding}. Put back a copy of the project.")
    return "It is sound."


def _disk(project: Project) -> str:
    free = shutil.disk_usage(project.folder).free
    if free < LEAST_FREE_BYTES:
        raise WorkbenchError(f"Only {free // 2**20} MiB are free. Make room.")
    return f"{free // 2**30} GiB are free."


def _photos(project: Project) -> str:
    photos = all_photos(project)
    if away := [photo for photo in photos if not photo.file(project)]:
        raise out_of_reach(away)
    return f"All {len(photos)} can be reached."


def _model(project: Project) -> str:
    if not project.recall("model"):
        return "There is none yet."
    for branch in load_model(project).encoder.branches:
        if branch.weights:
            (project.folder / "models" / branch.weights).stat()
    return "Its files are there."


def _schedule(project: Project) -> str:
    if heavy := project.settings.jobs.heavy:
        cron_trigger(heavy)
    return f"Fine-tuning runs at {heavy!r}." if heavy else "Fine-tuning is off."


def _studio(project: Project, url: str | None, token: str | None) -> str:
    if not url and not access.stored(project, "current"):
        return "Not set up yet; `workbench up` does that."
    with project.lock("sync"), connected(project, access.resolve(project, url, token)) as studio:
        queues = Queues(studio, team(project)).grading
        tasks = [task for queue in queues for task in queue.recent_tasks()[0]]
        unanswered = {task.photo_id: task for task in tasks if not task.annotations}
        if not (photos := photos_by_id(project, unanswered)):
            return "The token works. No photo is waiting, so none was tried."
        task = unanswered[photos[0].id]
        # As a browser finds it: from the host's root, whatever prefix the server has.
        address = httpx.URL(studio.url).join(str(task.data.get("image")))
        if not str(address).startswith(str(httpx.URL(studio.url).join(studio.files))):
            raise WorkbenchError(
                f"Browsers look for photos outside {studio.url}. `workbench sync` mends that."
            )
        content = studio.http.get(address, headers=studio.sdk.get_auth_headers()).content
    try:
        with open_photo(io.BytesIO(content)) as image:
            image.load()
    except UNREADABLE:
        raise WorkbenchError(
            "The token works, but photos do not load. Check the server's storage."
        ) from None
    return f"The token works, and a photo loads at {image.width} x {image.height}."
