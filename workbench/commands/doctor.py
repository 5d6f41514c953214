"""`doctor`: finds what is misconfigured."""

import io
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from exporters.runtime.preprocess import UNREADABLE, open_photo
from workbench.commands.scheduler import cron_trigger
from workbench.label_studio.client import Queue, connected
from workbench.models.model import load_model
from workbench.store import access
from workbench.store.answers import Labels, Origin
from workbench.store.photos import all_photos, out_of_reach
from workbench.store.project import Project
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
    if (finding := project.db.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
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
    with connected(project, access.resolve(project, url, token)) as studio:
        ours = {photo.id for photo in all_photos(project)}
        tasks = [task for task in Queue(studio, Origin.GRADING).tasks() if task.photo_id in ours]
        if not tasks:
            return "The token works. There is no photo to try yet."
        content = studio.request("GET", "/" + tasks[-1].data["image"].lstrip("/")).content
    try:
        with open_photo(io.BytesIO(content)) as image:
            image.load()
    except UNREADABLE:
        raise WorkbenchError(
            "The token works, but photos do not load. Check the server's storage."
        ) from None
    return f"The token works, and a photo loads at {image.width} x {image.height}."
