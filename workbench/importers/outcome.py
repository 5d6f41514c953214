"""Logs what is new in an import, and says what that changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workbench.store.answers import Answer, Kind, Labels, Origin
from workbench.store.imports import begin_import, is_a_sample, record_imported, record_its_sample
from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE, Scale
from workbench.support.errors import WorkbenchError, listed
from workbench.support.files import now
from workbench.support.formatting import counted

MARKS_KEY = "marks"


@dataclass(frozen=True)
class Imported:
    imported: int
    """Grades, and photos with marks."""
    unchanged: int
    notes: list[str]
    overruled: int = 0
    """Photos that had another label before."""
    marked: int = 0
    """Photos whose marks were imported."""
    read: list[str] = field(default_factory=list)
    """Which sheets and columns."""


def graded(photo_id: str, label: str, rater: str, origin: Origin, source: str) -> Answer:
    """Each rater's table has a key of its own, so that it revises only that rater's votes."""
    kind: Kind = "cannot grade" if label == CANNOT_GRADE else "grade"
    key = f"table {rater}" if origin == Origin.TABLE else origin
    given = None if label == CANNOT_GRADE else label
    return Answer(photo_id, kind, given, rater, origin, source, key, now())


def require_clean(
    path: Path, problems: list[str], unmatched: list[str], skip_unmatched: bool
) -> list[str]:
    """Returns a note on what was skipped."""
    if unmatched and not skip_unmatched:
        hint = "(add the missing photos first, or pass --skip-unmatched)"
        problems = [hint, *problems, *unmatched]
    if problems:
        raise WorkbenchError(
            f"Nothing was imported from {path}:{listed([*dict.fromkeys(problems)])}"
        )
    return [f"Skipped:{listed(unmatched)}"] if unmatched else []


def log_import(
    project: Project,
    source: str,
    answers: Sequence[Answer],
    notes: list[str],
    random_sample: bool = False,
) -> Imported:
    with project.transaction():
        before = Labels(project)
        standing = {(answer.photo_id, answer.key): answer for answer in before.log}
        new = [
            answer
            for answer in answers
            if _is_new(project.scale, before, answer, standing.get((answer.photo_id, answer.key)))
        ]
        drawn: Collection[str] = {
            a.photo_id for a in answers if random_sample and a.kind != "marks"
        }
        if is_a_sample(project, drawn):
            drawn = ()
        if not new and not drawn:
            return Imported(0, len(answers), notes)
        number = begin_import(project, source)
        record_imported(project, number, new)
        after, grades = Labels(project), [answer for answer in new if answer.kind != "marks"]
        if grades or drawn:
            record_its_sample(project, number, after, drawn)
    return Imported(
        imported=len(new),
        unchanged=len(answers) - len(new),
        notes=[*_effects(before, after, grades), *notes],
        overruled=overruled(before, after),
        marked=sum(bool(answer.marks) for answer in new),
    )


def overruled(before: Labels, after: Labels) -> int:
    def working(labels: Labels, key: str) -> object:
        return labels.of.get(key), labels.value(key)

    return sum(working(before, key) != working(after, key) for key in before.votes)


def _is_new(scale: Scale, labels: Labels, answer: Answer, standing: Answer | None) -> bool:
    if answer.kind == "marks" and answer.key.startswith(MARKS_KEY):
        earlier = standing.marks if standing else ()
        everyones = labels.marks.get(answer.photo_id, [])
        return set(answer.marks) not in (set(earlier), set(everyones) or None)
    if answer.origin == Origin.IMPORT:
        return not _says(scale, labels, answer)
    if standing is None:
        return True
    # An annotation that `sync` fetched, or that a later export revised, stays as it is.
    revisable = standing.origin == Origin.TABLE and standing.at < answer.at
    label = standing.label and scale.spelling(standing.label)
    return revisable and (standing.kind, label, standing.marks) != (
        answer.kind,
        answer.label,
        answer.marks,
    )


def _says(scale: Scale, labels: Labels, answer: Answer) -> bool:
    """Whether the working label is this one already."""
    if answer.label is None:
        return answer.photo_id in labels.ungradable
    if answer.label in scale.grades or answer.label not in scale.classes:
        return labels.grade(answer.photo_id) == answer.label
    return labels.of.get(answer.photo_id) == scale.number(answer.label)


def _effects(before: Labels, after: Labels, grades: list[Answer]) -> list[str]:
    notes = []
    outranked = [a for a in grades if a.label and a not in after.votes.get(a.photo_id, {}).values()]
    for origin, what in ((Origin.FIELD, "a field score"), (Origin.REVIEW, "a senior's review")):
        cast = (after.votes.get(answer.photo_id, {}).values() for answer in outranked)
        if count := sum(any(vote.origin == origin for vote in votes) for votes in cast):
            notes.append(f"{count} of them are logged but not used: {what} outranks them.")
    if disputed := set(after.disputed) - set(before.disputed):
        notes.append(
            f"Raters now differ on {counted(len(disputed), 'more photo')}. `workbench raters` "
            "shows their agreement, and a senior rater can settle each in Label Studio."
        )
    return notes
