"""`labels export`."""

from dataclasses import astuple, fields
from pathlib import Path

from exporters.runtime.grading import write_csv
from workbench.store.answers import Answer, Labels
from workbench.store.photos import photos_by_id
from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE
from workbench.store.splits import in_audit


def export_labels(project: Project, path: str | Path, history: bool = False) -> int:
    """Writes the working labels or, with `history`, every answer ever given. Returns the rows."""
    labels, scale = Labels(project), project.scale
    photos = {
        photo.id: photo
        for photo in photos_by_id(project, {a.photo_id for a in labels.log}, with_removed=True)
    }

    def file(photo_id: str) -> str:
        photo = photos[photo_id]
        return str(photo.file(project) or (project.folder / photo.paths[0] if photo.paths else ""))

    def row(photo_id: str) -> list[str | None]:
        photo, number = photos[photo_id], labels.of.get(photo_id)
        label = CANNOT_GRADE if number is None else scale.classes[number]
        grade = scale.spelling(labels.grade(photo_id) or "") or label
        part = "audit" if in_audit([photo]) else "train"
        return [file(photo_id), label, grade, photo_id, photo.plant or photo.group_id, part]

    if history:
        header = ["file", *(field.name for field in fields(Answer))]
        rows = [[file(answer.photo_id), *astuple(answer)] for answer in labels.log]
    else:
        header = ["file", "label", "grade", "id", "group", "part"]
        rows = [row(photo_id) for photo_id in sorted(labels.votes, key=file)]
    write_csv(str(path), [header, *rows])
    return len(rows)
