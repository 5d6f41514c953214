"""Label Studio's annotations as answers, from its API or from its JSON export."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, TypeAdapter, ValidationError

from workbench.importers.matching import FileNames
from workbench.importers.tables import Row, check_file
from workbench.store.answers import Answer, Kind, Origin
from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE, Scale, plain
from workbench.support.errors import WorkbenchError


class Annotation(BaseModel):
    id: int = 0
    created_at: str = ""
    updated_at: str = ""
    completed_by: int | dict[str, Any] | None = None
    result: list[dict[str, Any]] | None = None
    was_cancelled: bool = False
    lead_time: float | None = None

    def as_answer(
        self, photo_id: str, scale: Scale, origin: Origin, source: str, emails: dict[Any, str]
    ) -> Answer:
        who = self.completed_by
        rater = (
            who.get("email", "unknown") if isinstance(who, dict) else emails.get(who, f"user {who}")
        )
        # Ids are reused after a deletion; with the time they are unique.
        key = f"{self.id} {self.created_at}"
        return Answer(
            photo_id,
            *self._reading(scale),
            rater,
            origin,
            source,
            key,
            self.updated_at,
            self.lead_time,
        )

    def _reading(self, scale: Scale) -> tuple[Kind, str | None]:
        """The server accepts empty, unknown and multiple choices; those are invalid."""
        if self.was_cancelled:
            return "skip", None
        parts = (part.get("value", {}).get("choices") or [] for part in self.result or [])
        chosen = [str(choice) for choices in parts for choice in choices]
        if len(chosen) == 1 and plain(chosen[0]) == CANNOT_GRADE:
            return "cannot grade", None
        if len(chosen) == 1 and (grade := scale.spelling(chosen[0])):
            return "grade", grade
        return "invalid", ", ".join(chosen)


class Task(BaseModel):
    id: int = 0
    data: dict[str, Any]
    annotations: list[Annotation] = []
    overlap: int = 1

    @property
    def photo_id(self) -> str:
        return str(self.data.get("photo"))


def read_export(project: Project, path: Path) -> tuple[list[Answer], list[str], list[str]]:
    """The answers, what is wrong with any of them, and the tasks that match no photo."""
    check_file(path)
    try:
        tasks = TypeAdapter(list[Task]).validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        raise WorkbenchError(
            f"{path} must be Label Studio's full JSON export: {error.errors()[0]['msg']}"
        ) from None
    ours = {key for (key,) in project.db.execute("SELECT id FROM photos")}
    graded = {number: task for number, task in enumerate(tasks, 1) if task.annotations}
    ids = {number: task.photo_id for number, task in graded.items() if task.photo_id in ours}
    rows = [Row(n, {"file": file_name(task)}) for n, task in graded.items() if n not in ids]
    matched, unmatched = FileNames(project).match(rows, path.parent)
    ids |= {row.number: photo_id for row, _, photo_id in matched}
    answers, problems = [], []
    for number, photo_id in ids.items():
        for annotation in graded[number].annotations:
            answers.append(
                annotation.as_answer(photo_id, project.scale, Origin.TABLE, path.name, {})
            )
            if answers[-1].kind == "invalid" and answers[-1].label:
                known = ", ".join(project.scale.names)
                problems.append(f"row {number}: {answers[-1].label!r} is not one of {known}")
    return answers, problems, unmatched


def file_name(task: Task) -> str:
    address = unquote(str(task.data.get("image") or next(iter(task.data.values()), "")))
    # Uploads get a random prefix, and local files come as a query.
    return re.sub(r"^.*/upload/\d+/[0-9a-f]{8}-|^.*\?d=|\?.*$", "", address)
