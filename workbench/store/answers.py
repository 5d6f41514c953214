"""The append-only log of answers, and the working labels that follow from it."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

Kind = Literal["grade", "cannot grade", "skip", "invalid", "withdrawn"]
IMPORT, FIELD = "import", "field"
"""The keys of imported labels and of scores taken in the field."""
GRADING, REVIEW = "grading", "review"
"""The two queues in Label Studio. An answer's source starts with its queue."""
LONGEST_LOOK = 300.0
"""Seconds. A longer time means that the rater had left the page open."""


@dataclass(frozen=True)
class Answer:
    photo_id: str
    kind: Kind
    label: str | None
    rater: str
    source: str
    key: str
    """A later answer for the same photo with the same key revises this one."""
    at: str
    seconds: float | None = None


def record(project: Project, answers: Iterable[Answer]) -> None:
    with project.transaction():
        for answer in answers:
            project.insert("answers", **asdict(answer))


def _logged(project: Project) -> list[Answer]:
    query = "SELECT photo_id, kind, label, rater, source, key, at, seconds FROM answers ORDER BY id"
    return [Answer(*row) for row in project.db.execute(query)]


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
    Otherwise each rater has one vote, their latest, and `_consensus` decides.
    """

    def __init__(self, project: Project) -> None:
        removed = {key for (key,) in project.db.execute("SELECT id FROM photos WHERE removed")}
        self.log = _logged(project)
        self.standing = [a for a in standing(self.log).values() if a.photo_id not in removed]
        self.answered = {answer.photo_id for answer in self.standing if answer.kind != "withdrawn"}
        """Photos that need no further look: graded, skipped or found ungradable."""
        self.votes: dict[str, dict[str, Answer]] = defaultdict(dict)
        """The answers that count for each photo, by rater, oldest first."""
        for answer in sorted(self.standing, key=lambda answer: answer.key == FIELD):
            if answer.kind in ("grade", "cannot grade"):
                cast = self.votes[answer.photo_id]
                if answer.key in (IMPORT, FIELD) or answer.source.startswith(REVIEW):
                    cast.clear()
                elif any(vote.source.startswith(REVIEW) for vote in cast.values()):
                    continue  # What a senior rater has settled stays settled.
                cast.pop(answer.rater, None)
                cast[answer.rater] = answer
        numbers = {
            key: [_class_number(project, a) for a in cast.values()]
            for key, cast in self.votes.items()
        }
        agreed = {key: _consensus(cast, project.scale.ordered) for key, cast in numbers.items()}
        self.of = {key: label for key, label in agreed.items() if label is not None}
        """The class number of each labelled photo."""
        self.ungradable = agreed.keys() - self.of.keys()
        self.disputed = [key for key, cast in numbers.items() if len(set(cast)) > 1]

    def grade(self, photo_id: str) -> str | None:
        """The grade as it was given, if everyone gave the same one."""
        given = {answer.label for answer in self.votes.get(photo_id, {}).values()}
        return given.pop() if len(given) == 1 else None

    @property
    def spent(self) -> int:
        """Grades given: audit and repeat grades count, and revisions of one grade do not."""
        return len({(a.photo_id, a.key) for a in self.log if a.kind in ("grade", "cannot grade")})


def _consensus(votes: list[int | None], ordered: bool) -> int | None:
    """The median, leaning severe; unordered, the majority and then the latest. None: ungradable."""
    grades = [vote for vote in votes if vote is not None]
    if 2 * len(grades) <= len(votes):
        return None
    return statistics.median_high(grades) if ordered else statistics.mode(reversed(grades))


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
