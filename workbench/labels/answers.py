"""The append-only log of answers, and the working labels that follow from it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from workbench.errors import WorkbenchError
from workbench.project.folder import Project

Kind = Literal["grade", "cannot grade", "skip", "invalid", "withdrawn"]
IMPORT = "import"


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


def logged(project: Project) -> list[Answer]:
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

    An import overrules the answers before it. Among the rest each rater has one vote, their
    latest; the majority wins, and a tie goes to the latest vote.
    """

    def __init__(self, project: Project) -> None:
        self.log = logged(project)
        self.answered: set[str] = set()
        """Photos that need no further look: graded, skipped or found ungradable."""
        votes: dict[str, dict[str, int | None]] = defaultdict(dict)
        for answer in standing(self.log).values():
            if answer.kind != "withdrawn":
                self.answered.add(answer.photo_id)
            if answer.kind in ("grade", "cannot grade"):
                if answer.key == IMPORT:
                    votes[answer.photo_id].clear()
                votes[answer.photo_id].pop(answer.rater, None)
                votes[answer.photo_id][answer.rater] = _class_number(project, answer)
        winners = {
            photo_id: Counter(reversed(cast.values())).most_common(1)[0][0]
            for photo_id, cast in votes.items()
        }
        self.of = {photo_id: label for photo_id, label in winners.items() if label is not None}
        """The class number of each labelled photo."""
        self.ungradable = winners.keys() - self.of.keys()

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
