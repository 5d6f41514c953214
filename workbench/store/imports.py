"""Which answers each import logged, so that it can be taken back."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, dataclass

from workbench.store.answers import Answer, Labels, record, strike
from workbench.store.audit import forget_sample, record_census, record_sample
from workbench.store.photos import count_photos
from workbench.store.project import Project
from workbench.support.files import now


@dataclass(frozen=True)
class FieldScore:
    """Counts for every photo of the plant on that day, even one that is added later."""

    plant: str
    day: str
    site: str
    label: str
    rater: str


@dataclass(frozen=True)
class Import:
    id: int
    at: str
    source: str
    scores: list[FieldScore]
    sample: int | None


def begin_import(project: Project, source: str, scores: Sequence[FieldScore] = ()) -> int:
    listed = json.dumps([astuple(score) for score in scores])
    return project.insert(
        "imports", at=now(), source=source, era=project.eras.current, scores=listed
    )


def record_imported(project: Project, number: int, answers: Iterable[Answer]) -> None:
    with project.transaction():
        rows = [(answer_id, number) for answer_id in record(project, answers)]
        project.db.executemany("INSERT INTO imported_answers VALUES (?, ?)", rows)


def is_a_sample(project: Project, ids: Collection[str]) -> bool:
    """Whether exactly these photos are on record as a random sample."""
    query = "SELECT 1 FROM samples WHERE photos = ?"
    return bool(project.db.execute(query, [json.dumps(sorted(ids))]).fetchone())


def record_its_sample(
    project: Project, number: int, labels: Labels, drawn: Collection[str]
) -> None:
    """A census if the import made one, or else the photos that it declares `drawn` at random."""
    sample = record_census(project, labels)
    if sample is None and drawn:
        sample = record_sample(project, drawn, len(drawn) / count_photos(project))
    project.db.execute("UPDATE imports SET sample = ? WHERE id = ?", [sample, number])


def imports(project: Project, with_scores_only: bool = False) -> list[Import]:
    """Those that stand, oldest first."""
    rows = project.db.execute(
        "SELECT id, at, source, era, scores, sample FROM imports"
        " WHERE NOT undone AND (scores != '[]' OR NOT ?) ORDER BY id",
        [with_scores_only],
    )
    found = []
    for number, at, source, era, listed, sample in rows:
        scores = [
            FieldScore(plant, day, site, project.eras.of_era(label, era), rater)
            for plant, day, site, label, rater in json.loads(listed)
        ]
        found.append(Import(number, at, source, scores, sample))
    return found


def answers_of(project: Project, number: int) -> dict[int, str]:
    """The photo of each of the import's answers that has not been struck, by the answer's id."""
    rows = project.db.execute(
        "SELECT id, photo_id FROM answers JOIN imported_answers ON id = answer_id"
        " WHERE import_id = ?",
        [number],
    )
    return dict(rows.fetchall())


def withdraw(project: Project, answer_ids: Collection[int], who: str, why: str) -> None:
    with project.transaction():
        strike(project, answer_ids, who, why)
        query = "DELETE FROM imported_answers WHERE answer_id = ?"
        project.db.executemany(query, [(answer_id,) for answer_id in answer_ids])


def undo(project: Project, one: Import, who: str) -> int:
    """Returns how many answers were withdrawn."""
    with project.transaction():
        answer_ids = answers_of(project, one.id)
        withdraw(project, answer_ids, who, f"undoing {one.source}")
        if one.sample is not None:
            forget_sample(project, one.sample)
        project.db.execute("UPDATE imports SET undone = 1 WHERE id = ?", [one.id])
    return len(answer_ids)
