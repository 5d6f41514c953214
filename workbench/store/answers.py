"""The append-only log of answers, and the working labels that follow from it."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from workbench.store.project import Project
from workbench.support.errors import WorkbenchError
from workbench.support.files import now

Kind = Literal["grade", "cannot grade", "marks", "skip", "invalid", "withdrawn", "undone"]
"""An "undone" entry strikes out the answer whose id is its key, as if it had never been given."""
Mark = tuple[float, float]
"""A damaged spot: x and y, as shares of the upright photo from its top left."""
LONGEST_LOOK = 300.0
"""Seconds. A longer time means that the rater had left the page open."""


class Origin(StrEnum):
    """Where an answer came from, which alone decides how much it counts."""

    GRADING = "grading"
    """A rater's vote, from Label Studio."""
    TABLE = "table"
    """A rater's vote, from a file."""
    IMPORT = "import"
    """An imported label, which overrules the answers before it."""
    REVIEW = "review"
    """A senior rater's decision."""
    FIELD = "field"
    """A score that was taken in the field."""


@dataclass(frozen=True)
class Answer:
    photo_id: str
    kind: Kind
    label: str | None
    """A grade, a class or, on a numeric scale, a number, as `Scale.spelling` writes it."""
    rater: str
    origin: Origin
    source: str
    """The queue or the file, for people to read."""
    key: str
    """A later answer for the same photo with the same key revises this one."""
    at: str
    seconds: float | None = None
    marks: tuple[Mark, ...] = ()


def record(project: Project, answers: Iterable[Answer]) -> list[int]:
    """Returns the answers' ids."""
    with project.transaction():
        return [
            project.insert("answers", **vars(answer) | {"marks": json.dumps(answer.marks)})
            for answer in answers
        ]


def strike(project: Project, answer_ids: Iterable[int], who: str, why: str) -> None:
    """Whatever these answers had revised or overruled counts again."""
    project.db.executemany(
        "INSERT INTO answers (photo_id, kind, rater, origin, source, key, at)"
        " SELECT photo_id, 'undone', ?, origin, ?, id, ? FROM answers WHERE id = ?",
        [(who, why, now(), answer_id) for answer_id in answer_ids],
    )


def history(project: Project) -> dict[int, Answer]:
    """The whole log by id, as it was written."""
    rows = project.db.execute(
        "SELECT id, photo_id, kind, label, rater, origin, source, key, at, seconds, marks"
        " FROM answers ORDER BY id"
    )
    return {
        n: Answer(photo, kind, label, rater, Origin(origin), source, key, at, seconds, _marks(text))
        for n, photo, kind, label, rater, origin, source, key, at, seconds, text in rows
    }


def _logged(project: Project) -> list[Answer]:
    """Without what was undone, and with labels that mean today what they meant when given."""
    written, log = history(project), []
    struck = {int(answer.key) for answer in written.values() if answer.kind == "undone"}
    for number, answer in written.items():
        if answer.kind != "undone" and number not in struck:
            label = answer.label and project.eras.of_answer(answer.label, number)
            log.append(answer if label == answer.label else replace(answer, label=label))
    return log


def _marks(text: str) -> tuple[Mark, ...]:
    return () if text == "[]" else tuple((x, y) for x, y in json.loads(text))


def standing(log: Iterable[Answer]) -> dict[tuple[str, str], Answer]:
    """The last revision of each answer, by photo and key, oldest first."""
    latest: dict[tuple[str, str], Answer] = {}
    for answer in log:
        latest.pop((answer.photo_id, answer.key), None)
        latest[answer.photo_id, answer.key] = answer
    return latest


class Labels:
    """What the log says today.

    A field score outranks everything. An import or a review overrules the answers before it,
    and a review also the raters' later ones.
    Otherwise each rater has one vote, their latest, and the kind of scale decides.
    """

    def __init__(
        self, project: Project, log: list[Answer] | None = None, with_removed: bool = False
    ) -> None:
        """By default, from the whole log."""
        query = "SELECT id FROM photos WHERE removed"
        removed = set() if with_removed else {key for (key,) in project.db.execute(query)}
        self.log = _logged(project) if log is None else log
        self.standing = [a for a in standing(self.log).values() if a.photo_id not in removed]
        self.answered = {
            answer.photo_id for answer in self.standing if answer.kind not in ("withdrawn", "marks")
        }
        """Photos that need no further look: graded, skipped or found ungradable."""
        self.votes: dict[str, dict[str, Answer]] = defaultdict(dict)
        """The answers that count for each photo, by rater, oldest first."""
        for answer in sorted(self.standing, key=lambda answer: answer.origin == Origin.FIELD):
            if answer.kind in ("grade", "cannot grade"):
                cast = self.votes[answer.photo_id]
                if answer.origin in (Origin.IMPORT, Origin.FIELD, Origin.REVIEW):
                    cast.clear()
                elif any(vote.origin == Origin.REVIEW for vote in cast.values()):
                    continue  # What a senior rater has settled stays settled.
                cast.pop(answer.rater, None)
                cast[answer.rater] = answer
        numbers = {
            key: [_class_number(project, a) for a in cast.values()]
            for key, cast in self.votes.items()
        }
        agreed = {key: project.scale.kind.consensus(cast) for key, cast in numbers.items()}
        self.of = {key: label for key, label in agreed.items() if label is not None}
        """The class number of each labelled photo."""
        self.ungradable = agreed.keys() - self.of.keys()
        self.disputed = [key for key, cast in numbers.items() if len(set(cast)) > 1]
        self._scale = project.scale
        self.marks: dict[str, list[Mark]] = {}
        """The damaged spots that anyone has pointed at, by photo."""
        for answer in self.standing:
            if answer.marks and answer.kind in ("grade", "marks"):
                spots = [*self.marks.get(answer.photo_id, []), *answer.marks]
                self.marks[answer.photo_id] = list(dict.fromkeys(spots))

    def value(self, photo_id: str) -> float | None:
        """On a numeric scale, the median of a photo's numbers; a band counts as its midpoint."""
        cast = self.votes.get(photo_id, {}).values()
        given = (self._scale.value(answer.label) for answer in cast if answer.label)
        values = [value for value in given if value is not None]
        return statistics.median_high(values) if values else None

    def grade(self, photo_id: str) -> str | None:
        """The grade as it was given, if everyone gave the same one."""
        cast = self.votes.get(photo_id, {}).values()
        given = {answer.label and self._scale.spelling(answer.label) for answer in cast}
        return given.pop() if len(given) == 1 else None

    @property
    def spent(self) -> int:
        """Grades given: audit and repeat grades count, and revisions of one grade do not."""
        return len({(a.photo_id, a.key) for a in self.log if a.kind in ("grade", "cannot grade")})


def _class_number(project: Project, answer: Answer) -> int | None:
    if answer.kind != "grade" or answer.label is None:
        return None
    number = project.scale.number(answer.label)
    if number is None:
        raise WorkbenchError(
            f"Photos were graded {answer.label!r}, which is no longer a class. Put it back in "
            f'workbench.toml, or add "{answer.label}" = "its new name" under [scale.renamed].'
        )
    return number
