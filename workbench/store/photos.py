"""The project's photos, as the database knows them."""

import hashlib
import json
import statistics
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from pathlib import Path

from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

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
    camera: str | None
    twin: str | None
    group_id: str | None
    audit: bool | None
    """None until the photo has been grouped. Only `splits` reads it."""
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


COLUMNS = ", ".join(field.name for field in fields(Photo) if field.name != "paths")


def _photos(project: Project, which: str, *values: object) -> list[Photo]:
    rows = project.db.execute(
        f"SELECT {COLUMNS}, (SELECT json_group_array(path) FROM files WHERE photo_id = photos.id"
        "  AND (photos.removed OR path NOT IN removed_files))"
        f" FROM photos WHERE {which}",
        values,
    )
    return [Photo(*row[:-1], paths=sorted(json.loads(row[-1]))) for row in rows]  # type: ignore[misc]


def all_photos(project: Project, with_removed: bool = False) -> list[Photo]:
    return _photos(project, "? OR NOT removed ORDER BY id", with_removed)


def photos_by_id(project: Project, ids: Iterable[str], with_removed: bool = False) -> list[Photo]:
    which = "id IN (SELECT value FROM json_each(?)) AND (? OR NOT removed) ORDER BY id"
    return _photos(project, which, json.dumps(list(ids)), with_removed)


def photo_sample(project: Project, count: int, purpose: str = "", which: str = "1") -> list[Photo]:
    """Ids are hashes, so any run of them is a random sample, and costs only its own length."""
    start = f"{int(lot(project, 'sample', purpose) * 16**12):012x}"
    found: list[Photo] = []
    for side in (">=", "<"):
        query = f"id {side} ? AND NOT removed AND {which} ORDER BY id LIMIT ?"
        found = _photos(project, query, start, count - len(found)) + found
    return found


def set_details(project: Project, given: Iterable[tuple[Photo, Mapping[str, str]]]) -> None:
    """Sets any of plant, date and site. A blank clears it.

    A photo that moves to another plant shows that its group was wrong, which is then made anew.
    """
    with project.transaction():
        regroup, wrong = False, set(project.recall("wrong groups") or [])
        for photo, values in given:
            new = replace(photo, **{name: text or None for name, text in values.items()})  # type: ignore[arg-type]
            if new != photo:
                project.db.execute(
                    "UPDATE photos SET plant = ?, date = ?, site = ? WHERE id = ?",
                    [new.plant, new.date, new.site, photo.id],
                )
            if new.plant != photo.plant:
                regroup = True
                if photo.plant and photo.group_id:
                    wrong.add(photo.group_id)
        if regroup:
            project.remember("regroup", True)
            project.remember("wrong groups", sorted(wrong))


def photo_keys(project: Project) -> list[str]:
    """Of all photos, removed or not, in the order in which they were added."""
    query = "SELECT id || ':' || orientation FROM photos ORDER BY rowid"
    return [key for (key,) in project.db.execute(query)]


def count_photos(project: Project, with_removed: bool = False) -> int:
    query = "SELECT count(*) FROM photos" + ("" if with_removed else " WHERE NOT removed")
    return int(project.db.execute(query).fetchone()[0])


def out_of_reach(photos: Sequence[Photo]) -> WorkbenchError:
    example = next((f", such as {photo.paths[0]}" for photo in photos if photo.paths), "")
    return WorkbenchError(
        f"{len(photos)} photos cannot be read{example}. Connect their drive or, if they were "
        "moved, run `workbench add` on their new folder. Their labels are kept. If they are gone "
        "for good, `workbench remove` them."
    )


def require_all(wanted: Iterable[Photo], found: Container[str]) -> None:
    """A model or a figure must not rest, unannounced, on the photos that happen to be in reach."""
    if missing := [photo for photo in wanted if photo.id not in found]:
        raise out_of_reach(missing)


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
