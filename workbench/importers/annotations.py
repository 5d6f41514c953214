"""Label Studio's annotations as answers, from its API or from its JSON export."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, TypeAdapter, ValidationError

from workbench.importers.matching import FileNames
from workbench.importers.tables import Row, check_file
from workbench.store.answers import Answer, Kind, Mark, Origin
from workbench.store.choices import Choices, current_choices
from workbench.store.photos import photos_by_id
from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE, Scale, plain
from workbench.support.errors import WorkbenchError

GRADE, NUMBER, SPOTS = "grade", "number", "spots"
"""The controls of the labelling view."""
EDITED = " edited by "
Account = int | dict[str, Any] | None


class Value(BaseModel):
    choices: list[Any] | None = None
    text: Any = None
    number: float | None = None
    x: float | None = None
    y: float | None = None


class Result(BaseModel):
    type: str = ""
    from_name: str = ""
    value: Value = Value()


class Annotation(BaseModel):
    id: int = 0
    created_at: str = ""
    updated_at: str = ""
    completed_by: Account = None
    updated_by: Account = None
    result: list[dict[str, Any]] | None = None
    was_cancelled: bool = False
    lead_time: float | None = None

    @property
    def key(self) -> str:
        """Ids are reused after a deletion; with the time they are unique."""
        return f"{self.id} {self.created_at}"

    @cached_property
    def parts(self) -> list[Result]:
        """The server stores any JSON as a result, and one odd part must not hold up the rest."""
        parts = []
        for part in self.result or []:
            with suppress(ValidationError):
                parts.append(Result.model_validate(part))
        return parts

    @property
    def chosen(self) -> list[str]:
        return [str(choice) for part in self.parts for choice in part.value.choices or []]

    @property
    def typed(self) -> list[str]:
        found = []
        for part in self.parts:
            if part.value.number is not None:
                found.append(f"{part.value.number:.9g}")
            elif part.from_name == NUMBER and isinstance(part.value.text, list):
                found += map(str, part.value.text)
        return found

    @property
    def marks(self) -> tuple[Mark, ...]:
        """Label Studio gives percentages of the picture that it shows, which is upright."""
        points = [(p.value.x, p.value.y) for p in self.parts if p.type.startswith("keypoint")]
        return tuple(
            (round(x / 100, 5), round(y / 100, 5))
            for x, y in points
            if x is not None and y is not None and 0 <= x <= 100 and 0 <= y <= 100
        )


class Task(BaseModel):
    id: int = 0
    data: dict[str, Any]
    annotations: list[Annotation] = []
    overlap: int = 1
    created_at: str = ""
    updated_at: str = ""

    @property
    def photo_id(self) -> str:
        return str(self.data.get("photo"))


@dataclass(frozen=True)
class Reader:
    """Reads the annotations of one queue or one file."""

    scale: Scale
    choices: Choices
    origin: Origin
    source: str
    emails: Mapping[Any, str]

    def answer(self, photo_id: str, annotation: Annotation) -> Answer:
        """A change to a colleague's annotation is the editor's own answer, beside theirs."""
        who, key = annotation.completed_by, annotation.key
        if annotation.updated_by and _number(annotation.updated_by) != _number(who):
            who = annotation.updated_by
            key += f"{EDITED}{_number(who)}"
        email = who.get("email") if isinstance(who, dict) else None
        rater = email or self.emails.get(_number(who), f"user {_number(who)}")
        kind, label = self._reading(annotation)
        return Answer(
            photo_id,
            kind,
            label,
            rater,
            self.origin,
            self.source,
            key,
            annotation.updated_at,
            annotation.lead_time,
            annotation.marks,
        )

    def _reading(self, annotation: Annotation) -> tuple[Kind, str | None]:
        """The server accepts empty, unknown and multiple choices; those are invalid."""
        if annotation.was_cancelled:
            return "skip", None
        scale, numeric = self.scale, self.scale.numeric
        chosen = [self.choices.meaning(text) for text in annotation.chosen]
        typed = annotation.typed if numeric else []
        if len(chosen) == 1 and not typed:
            if plain(chosen[0]) == CANNOT_GRADE:
                return "cannot grade", None
            if grade := scale.spelling(chosen[0]):
                return "grade", grade
        if numeric and len(typed) == 1 and (value := numeric.read(plain(typed[0]))) is not None:
            number = numeric.written(value)
            # A band that is pressed as well must be the number's own.
            if all(scale.number(band) == numeric.band(value) for band in chosen):
                return "grade", number
        return "invalid", ", ".join([*chosen, *typed])


def _number(account: Account) -> Any:
    return account.get("id") if isinstance(account, dict) else account


def read_export(project: Project, path: Path) -> tuple[list[Answer], list[str], list[str]]:
    """The answers, what is wrong with any of them, and the tasks that match no photo."""
    check_file(path)
    try:
        tasks = TypeAdapter(list[Task]).validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        raise WorkbenchError(
            f"{path} must be Label Studio's full JSON export: {error.errors()[0]['msg']}"
        ) from None
    ours = {photo.id for photo in photos_by_id(project, {t.photo_id for t in tasks}, True)}
    graded = {number: task for number, task in enumerate(tasks, 1) if task.annotations}
    ids = {number: task.photo_id for number, task in graded.items() if task.photo_id in ours}
    rows = [Row(n, {"file": file_name(task)}) for n, task in graded.items() if n not in ids]
    matched, unmatched = FileNames(project).match(rows, path.parent)
    ids |= {row.number: photo_id for row, _, photo_id in matched}
    answers, problems = [], []
    theirs = Reader(project.scale, Choices(), Origin.TABLE, path.name, {})
    own = replace(theirs, choices=current_choices(project))
    for number, photo_id in ids.items():
        reader = own if graded[number].photo_id in ours else theirs
        for annotation in graded[number].annotations:
            answer = reader.answer(photo_id, annotation)
            if answer.kind == "invalid" and answer.label:
                known = ", ".join(project.scale.names)
                problems.append(f"row {number}: {answer.label!r} is not one of {known}")
            elif answer.kind == "invalid" and answer.marks:
                answer = replace(answer, kind="marks", label=None)
            answers.append(answer)
    return answers, problems, unmatched


def file_name(task: Task) -> str:
    address = unquote(str(task.data.get("image") or next(iter(task.data.values()), "")))
    # Uploads get a random prefix, and local files come as a query.
    return re.sub(r"^.*/upload/\d+/[0-9a-f]{8}-|^.*\?d=|\?.*$", "", address)
