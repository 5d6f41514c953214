"""The project's photos, as the database knows them."""

import hashlib
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.project.folder import Project

BLURRED_BELOW = 0.3
DARK_BELOW, BRIGHT_ABOVE = 0.06, 0.98


@dataclass(frozen=True, slots=True)
class Photo:
    id: str
    orientation: int
    taken: float | None
    sharpness: float
    brightness: float
    plant: str | None
    date: str | None
    site: str | None
    twin: str | None
    group_id: str | None
    audit: bool | None
    """None until the photo has been grouped."""
    census: bool
    removed: bool
    paths: list[str]

    @property
    def key(self) -> str:
        """Names the photo as it is seen: turning it keeps its label but not its features."""
        return f"{self.id}:{self.orientation}"

    @property
    def day(self) -> str | None:
        """From the table, or else from the camera."""
        return self.date or (
            str(datetime.fromtimestamp(self.taken, UTC).date()) if self.taken else None
        )

    def file(self, project: Project) -> Path | None:
        """A copy that can be reached now."""
        return next((p for name in self.paths if (p := project.folder / name).is_file()), None)


def all_photos(project: Project, with_removed: bool = False) -> list[Photo]:
    paths = defaultdict(list)
    for photo_id, path in project.db.execute("SELECT photo_id, path FROM files ORDER BY path"):
        paths[photo_id].append(path)
    rows = project.db.execute(
        "SELECT * FROM photos WHERE ? OR NOT removed ORDER BY id", [with_removed]
    )
    return [Photo(**row, paths=paths[row["id"]]) for row in rows]


def training_photos(project: Project) -> list[Photo]:
    """Everything that may be learnt from, with or without a label."""
    photos = [photo for photo in all_photos(project) if photo.audit == 0]
    if not photos:
        raise WorkbenchError("There are no photos to learn from. Run `workbench add FOLDER`.")
    return photos


def out_of_reach(photos: Sequence[Photo]) -> WorkbenchError:
    example = next((f", such as {photo.paths[0]}" for photo in photos if photo.paths), "")
    return WorkbenchError(
        f"{len(photos)} photos cannot be read{example}. Connect their drive or, if they were "
        "moved, run `workbench add` on their new folder. Their labels are kept."
    )


def flaws(photos: Sequence[Photo]) -> dict[str, str]:
    """Why a photo is hard to grade, by id. Blur is judged against the project's usual photo."""
    usual = statistics.median([photo.sharpness for photo in photos] or [0])
    found = {}
    for photo in photos:
        if photo.brightness < DARK_BELOW:
            found[photo.id] = "too dark"
        elif photo.brightness > BRIGHT_ABOVE:
            found[photo.id] = "too bright"
        elif photo.sharpness < BLURRED_BELOW * usual:
            found[photo.id] = "blurred"
    return found


def lot(project: Project, purpose: str, name: str) -> float:
    """A random number from 0 to 1 that is the same whenever it is drawn."""
    digest = hashlib.sha256(f"{project.settings.seed} {purpose} {name}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48
