"""Scores that were taken in the field. Each counts for its plant's photos of that day."""

import getpass
from collections import defaultdict

from workbench.importers.dates import read_dates
from workbench.importers.label_rows import graded_rows, label_named
from workbench.importers.outcome import Imported, graded, overruled, require_clean
from workbench.importers.plants import plant_id
from workbench.importers.tables import Table
from workbench.store.answers import Labels, Origin
from workbench.store.imports import (
    FieldScore,
    Import,
    answers_of,
    begin_import,
    imports,
    record_imported,
    record_its_sample,
    withdraw,
)
from workbench.store.photos import Photo, all_photos
from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE, plain
from workbench.support.errors import WorkbenchError


class Visits:
    def __init__(self, project: Project) -> None:
        self._taken = defaultdict(list)
        for photo in all_photos(project, with_removed=True):
            if photo.plant:
                self._taken[plant_id(photo.plant), photo.day].append(photo)

    def candidates(self, score: FieldScore) -> list[Photo]:
        photos = self._taken.get((score.plant, score.day), [])
        return [p for p in photos if not score.site or not p.site or plain(p.site) == score.site]

    def photos(self, score: FieldScore) -> list[Photo]:
        """None, if several sites have such a plant."""
        photos = self.candidates(score)
        return photos if len({photo.site for photo in photos} - {None}) <= 1 else []


def import_field_scores(
    project: Project, table: Table, rater: str, skip_unmatched: bool
) -> Imported:
    if not all({"label", "date"} <= sheet.roles.keys() for sheet in table.sheets):
        raise WorkbenchError(
            f"{table.path} must have the columns `group`, `date` and `label`. "
            f"It has `{'`, `'.join(table.titles)}`."
        )
    rows, notes = graded_rows(project, table)
    if not rows:
        raise WorkbenchError(f"{table.path} has no labels below its header.")
    read_dates(table.path, rows)
    visits, scores, problems, unmatched = Visits(project), [], [], []
    first: dict[object, tuple[str, str]] = {}
    for row in rows:
        visit = f"plant {row.cells['group']} on {row.cells['date']}"
        try:
            label = label_named(project, row.cells["label"])
        except ValueError as error:
            problems.append(f"row {row.place}: {error}")
            continue
        where = plant_id(row.cells["group"]), row.cells["date"], plain(row.cells.get("site", ""))
        score = FieldScore(*where, label, rater or row.cells.get("rater") or getpass.getuser())
        photos = visits.photos(score)
        if not visits.candidates(score):
            unmatched.append(f"row {row.place}: there is no photo of {visit}")
        elif not photos:
            unmatched.append(f"row {row.place}: several sites have a {visit}; give its `site`")
        for subject in [where, *(photo.id for photo in photos)]:
            place, its_label = first.setdefault(subject, (row.place, label))
            if its_label != label:
                problems.append(f"rows {place} and {row.place} disagree about {visit}")
        scores.append(score)
    notes += require_clean(table.path, problems, unmatched, skip_unmatched)
    if unmatched:
        notes.append("Their scores are kept, and count as soon as their photos are added.")
    with project.transaction():
        before, count = Labels(project), 0
        known = {_visit(s): s.label for one in imports(project, True) for s in one.scores}
        if any(known.get(_visit(score)) != score.label for score in scores):
            number = begin_import(project, table.path.name, scores)
            if count := apply_field_scores(project):
                record_its_sample(project, number, Labels(project), ())
        changed = overruled(before, Labels(project))
    photos_scored = {photo.id for score in scores for photo in visits.photos(score)}
    return Imported(count, max(len(photos_scored) - count, 0), notes, changed)


def _visit(score: FieldScore) -> tuple[str, str, str]:
    return score.plant, score.day, score.site


def apply_field_scores(project: Project) -> int:
    """Gives each photo its latest score, after photos arrived or their plants were corrected.

    Returns how many photos got one.
    """
    if not (tables := imports(project, with_scores_only=True)):
        return 0
    with project.transaction():
        visits, latest = Visits(project), dict[str, tuple[Import, FieldScore]]()
        for table in tables:
            its = {photo.id: score for score in table.scores for photo in visits.photos(score)}
            stale = [n for n, key in answers_of(project, table.id).items() if key not in its]
            withdraw(project, stale, getpass.getuser(), "a corrected plant, date or site")
            latest |= {key: (table, score) for key, score in its.items()}
        scale, count = project.scale, 0
        standing = {a.photo_id: a for a in Labels(project).log if a.origin == Origin.FIELD}
        for key, (table, score) in latest.items():
            label = scale.spelling(score.label) or score.label
            had = standing.get(key)
            if not had or (scale.spelling(had.label or "") or CANNOT_GRADE) != label:
                answer = graded(key, label, score.rater, Origin.FIELD, table.source)
                record_imported(project, table.id, [answer])
                count += 1
    return count
