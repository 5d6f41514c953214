"""`labels import`: all of a file or, if a row is wrong, none of it."""

import getpass
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from workbench.importers.annotations import read_export
from workbench.importers.field_scores import import_field_scores
from workbench.importers.label_rows import (
    from_label_studio,
    graded_rows,
    is_our_export,
    label_in_our_export,
    label_named,
    open_grades,
)
from workbench.importers.marks import Marks, json_holds, marks_in_rows, marks_of_regions
from workbench.importers.matching import FileNames, Match
from workbench.importers.outcome import MARKS_KEY, Imported, graded, log_import, require_clean
from workbench.importers.tables import BLANKS, Table
from workbench.store.answers import Answer, Labels, Origin
from workbench.store.project import Project
from workbench.store.scales import plain
from workbench.support.errors import WorkbenchError, listed
from workbench.support.files import now


def import_labels(
    project: Project,
    path: str | Path,
    rater: str | None = None,
    skip_unmatched: bool = False,
    field: bool = False,
    random_sample: bool = False,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    mask_value: int | None = None,
) -> Imported:
    """Imports a table of grades or marks, Label Studio's export, boxes, or a folder of masks.

    A named `rater`'s grades are votes; others overrule the answers before them. With `field`, the
    table has `group`, `date` and `label`, and scores that plant's photos of that day. With
    `random_sample`, its photos were drawn at random from the project's. `columns` names titles by
    role, such as {"label": "Severity"}.
    """
    path, named, rater = Path(path), columns or {}, " ".join((rater or "").split())
    if field:
        if random_sample:
            raise WorkbenchError("--random-sample is for photos, and cannot go with --field.")
        table = open_grades(project, path, "group", named, sheet)
        done = import_field_scores(project, table, rater, skip_unmatched)
        return replace(done, read=table.notes)
    raters = _Raters(project, rater)
    if path.is_dir() or path.suffix.lower() == ".json":
        answers, notes = _from_annotations(project, path, raters, skip_unmatched, mask_value)
        read = []
    else:
        table = open_grades(project, path, "file", named, sheet)
        answers, notes = _from_table(project, table, raters, skip_unmatched)
        read = table.notes
    if random_sample and all(answer.kind == "marks" for answer in answers):
        raise WorkbenchError(f"--random-sample needs grades, and {path} has none.")
    return replace(log_import(project, path.name, answers, notes, random_sample), read=read)


class _Raters:
    """Who gave an answer. A name keeps its first spelling, so that Ana and ana have one vote."""

    def __init__(self, project: Project, given: str) -> None:
        self._given = given
        self._known = {plain(a.rater): a.rater for a in reversed(Labels(project).log)}

    def named(self, cell: str = "") -> str:
        """Empty if nobody is."""
        name = self._given or ("" if plain(cell) in BLANKS else cell)
        return name and self._known.setdefault(plain(name), name)

    def marks(self, marks: Marks, source: str) -> list[Answer]:
        rater = self.named()
        origin, key = Origin.TABLE if rater else Origin.IMPORT, f"{MARKS_KEY} {rater}".strip()
        who, when = rater or getpass.getuser(), now()
        return [
            Answer(photo_id, "marks", None, who, origin, source, key, when, marks=tuple(spots))
            for photo_id, spots in marks.items()
        ]


def _from_annotations(
    project: Project, path: Path, raters: _Raters, skip_unmatched: bool, mask_value: int | None
) -> tuple[list[Answer], list[str]]:
    holds = {"boxes"} if path.is_dir() else json_holds(path)
    answers, problems, unmatched = list[Answer](), list[str](), list[str]()
    if "grades" in holds:
        answers, problems, unmatched = read_export(project, path)
        # An annotation with nothing but boxes is no grade, and must not take a photo off the queue.
        answers = [answer for answer in answers if answer.kind != "invalid"]
    if "boxes" in holds:
        marks, unmatched = marks_of_regions(project, path, mask_value)
        answers += raters.marks(marks, path.name)
    notes = require_clean(path, problems, unmatched, skip_unmatched)
    if not answers and not notes:
        raise WorkbenchError(f"{path} has no grades and no marks.")
    return answers, notes


def _from_table(
    project: Project, table: Table, raters: _Raters, skip_unmatched: bool
) -> tuple[list[Answer], list[str]]:
    rows, notes = graded_rows(project, table)
    spots, problems, about_spots = marks_in_rows(table)
    if not rows and not spots and not problems:
        raise WorkbenchError(" ".join([f"{table.path} has no labels below its header.", *notes]))
    with_grade = {row.place for row in rows}
    used = [row for row in table.rows if row.place in with_grade or row.place in spots]
    names = FileNames(project)
    for row in used if is_our_export(table) else []:
        if row.titled["id"] in names.ids and not names.knows(row.cells["file"], table.path.parent):
            row.cells["file"] = row.titled["id"]  # Its path is another computer's.
    matched, unmatched = names.match(used, table.path.parent)
    marks: Marks = defaultdict(list)
    for row, _, photo_id in matched:
        if row.place in spots:
            marks[photo_id].append(spots[row.place])
    matched = [match for match in matched if match.row.place in with_grade]
    answers, wrong, clashes = _grades(project, table, matched, raters)
    notes += about_spots + require_clean(table.path, wrong + problems, unmatched, skip_unmatched)
    if clashes:
        notes.append(f"Identical photos with different labels were left out:{listed(clashes)}")
    return answers + raters.marks(marks, table.path.name), notes


def _grades(
    project: Project, table: Table, matched: list[Match], raters: _Raters
) -> tuple[list[Answer], list[str], list[str]]:
    """The answers, what is wrong with any row, and copies of a photo that were graded apart."""
    labels = Labels(project) if is_our_export(table) else None
    annotations, user = from_label_studio(table), getpass.getuser()
    given: dict[tuple[str, str], dict[str, tuple[str, Answer]]] = defaultdict(dict)
    first: dict[tuple[str, str], tuple[str, str]] = {}
    problems, names_raters = [], any(row.cells.get("rater") for row, _, _ in matched)
    for row, file, photo_id in matched:
        try:
            if labels:
                label = label_in_our_export(project, labels, row, photo_id)
            else:
                label = label_named(project, row.cells["label"])
        except ValueError as error:
            problems.append(f"row {row.place}: {error}")
            continue
        rater = raters.named(row.cells.get("rater", ""))
        if names_raters and not rater:
            problems.append(f"row {row.place} does not say who graded it")
        origin = Origin.TABLE if rater else Origin.IMPORT
        answer = graded(photo_id, label, rater or user, origin, table.path.name)
        if annotations:
            answer = _as_annotation(answer, row.titled)
        place, its_label = first.setdefault((file, answer.key), (row.place, label))
        if its_label != label:
            problems.append(f"rows {place} and {row.place} disagree about {file}")
        given[photo_id, answer.key].setdefault(label, (file, answer))
    answers, clashes = [], []
    for by_label in given.values():
        if len(by_label) == 1:
            answers += [answer for _, answer in by_label.values()]
        else:
            clashes.append(" and ".join(f"{file} ({name})" for name, (file, _) in by_label.items()))
    return answers, problems, clashes


def _as_annotation(answer: Answer, cells: Mapping[str, str]) -> Answer:
    """As Label Studio's JSON would give it, so that an annotation counts once in any form."""
    rater = f"user {answer.rater}" if answer.rater.isdecimal() else answer.rater
    key = f"{cells['annotation_id']} {cells['created_at']}"
    try:
        spots = json.loads(cells.get("spots") or "[]")
        marks = tuple((round(spot["x"] / 100, 5), round(spot["y"] / 100, 5)) for spot in spots)
    except ValueError, KeyError, TypeError:
        raise WorkbenchError(f"The `spots` of annotation {key} are not Label Studio's.") from None
    at, marks = cells["updated_at"], tuple((x, y) for x, y in marks if 0 <= x <= 1 and 0 <= y <= 1)
    return replace(answer, rater=rater, origin=Origin.TABLE, key=key, at=at, marks=marks)
