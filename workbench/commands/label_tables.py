"""`labels export` and `labels undo`."""

import getpass
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from workbench.importers import folder_labels
from workbench.importers.field_scores import apply_field_scores
from workbench.importers.label_rows import EXPERT, MODEL, as_exported
from workbench.store import imports
from workbench.store.answers import Answer, Labels, Origin
from workbench.store.answers import history as whole_log
from workbench.store.columns import column_names, photo_columns
from workbench.store.outputs import check_output, write_table
from workbench.store.photo_files import last_paths, set_sources, sources
from workbench.store.photos import Photo, all_photos, photos_by_id
from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE, plain
from workbench.store.seasons import inherited_ids
from workbench.store.splits import in_audit
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted
from workbench.support.progress import say
from workbench.support.spreadsheets import TABLE_SUFFIXES

Cells = dict[str, object]
KIND = "labels export"


@dataclass(frozen=True)
class Undone:
    source: str
    at: str
    answers: int


def undo_import(project: Project) -> Undone:
    """Withdraws the last import that stands. What it had overruled counts again."""
    with project.transaction():
        if not (standing := imports.imports(project)):
            raise WorkbenchError("There is no import to undo.")
        last = standing[-1]
        count = imports.undo(project, last, getpass.getuser())
        if last.source == folder_labels.SOURCE:  # Or the next pass would take them again.
            set_sources(project, dict.fromkeys(sources(project), False))
        apply_field_scores(project)
    return Undone(last.source, last.at, count)


def export_labels(
    project: Project,
    path: str | Path,
    history: bool = False,
    every_photo: bool = False,
    marks: bool = False,
    force: bool = False,
) -> int:
    """Writes the working labels as CSV, TSV or Excel. Returns the number of rows.

    In their place it can write the `history` of answers, the `marks`, or `every_photo` with the
    user's columns and, where no expert has graded it, the model's grade.
    """
    if history + every_photo + marks > 1:
        raise WorkbenchError("Choose one of --history, --all and --marks.")
    check_output(project, path, KIND, force, TABLE_SUFFIXES)
    if history:
        header, rows = _history(project)
    elif marks:
        header, rows = _marks(project)
    else:
        header, rows = _every_photo(project) if every_photo else _labelled(project)
    lines = [[row.get(title) for title in header] for row in rows]
    write_table(project, path, [header, *lines], KIND, force)
    return len(rows)


def _files(project: Project, photos: Sequence[Photo]) -> dict[str, str]:
    """A path for each photo, in the order of the paths."""
    former, found = last_paths(project), {}
    for photo in photos:
        name = photo.paths[0] if photo.paths else former.get(photo.id)
        file = photo.file(project) if len(photo.paths) > 1 else None
        found[photo.id] = str(file or (project.folder / name if name else photo.id))
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _history(project: Project) -> tuple[list[str], list[Cells]]:
    log = whole_log(project)
    files = _files(project, photos_by_id(project, {a.photo_id for a in log.values()}, True))
    rows: list[Cells] = [
        {"file": files[answer.photo_id], **vars(answer), "entry": number}
        | {"marks": json.dumps(answer.marks) if answer.marks else None}
        for number, answer in log.items()
    ]
    return ["file", *(field.name for field in fields(Answer)), "entry"], rows


def _marks(project: Project) -> tuple[list[str], list[Cells]]:
    marks = Labels(project).marks
    files = _files(project, photos_by_id(project, marks))
    rows: list[Cells] = [
        {"file": file, "x": x, "y": y} for key, file in files.items() for x, y in marks[key]
    ]
    return ["file", "x", "y"], rows


def _labelled(project: Project) -> tuple[list[str], list[Cells]]:
    labels = Labels(project)
    rows = _rows(project, labels, photos_by_id(project, labels.votes))
    value = ["value"] if project.scale.numeric else []
    header = ["file", "label", "grade", "id", "group", "part", *value, "dispute", "grades"]
    return header, list(rows.values())


def _rows(project: Project, labels: Labels, photos: Sequence[Photo]) -> dict[str, Cells]:
    scale, by_id = project.scale, {photo.id: photo for photo in photos}
    audit, disputed = {photo.id for photo in in_audit(photos)}, set(labels.disputed)
    votes = defaultdict(list)
    for answer in labels.standing:
        if answer.kind in ("grade", "cannot grade") and answer.origin != Origin.REVIEW:
            votes[answer.photo_id].append(scale.spelling(answer.label or "") or CANNOT_GRADE)
    rows = {}
    for key, file in _files(project, photos).items():
        row: Cells = {"file": file, "id": key, "group": by_id[key].plant or by_id[key].group_id}
        row["part"] = "audit" if key in audit else "train"
        if cast := labels.votes.get(key):
            row["label"], row["grade"], row["value"] = as_exported(scale, labels, key)
            row["source"] = EXPERT
            reviewed = any(vote.origin == Origin.REVIEW for vote in cast.values())
            differ = len({scale.number(name) for name in votes[key]}) > 1
            if key in disputed or (reviewed and differ):
                row["dispute"] = "open" if key in disputed else "settled"
                row["grades"] = "; ".join(votes[key])
        rows[key] = row
    return rows


def _every_photo(project: Project) -> tuple[list[str], list[Cells]]:
    labels, photos, columns = Labels(project), all_photos(project), photo_columns(project)
    inherited = inherited_ids(project)
    photos = [photo for photo in photos if photo.id not in inherited]
    rows = _rows(project, labels, photos)
    if project.recall("model") and any(photo.id not in labels.votes for photo in photos):
        for key, cells in _predicted(
            project, [p for p in photos if p.id not in labels.votes]
        ).items():
            rows[key] |= cells
    value = ["value"] if project.scale.numeric else []
    ours = ["label", "grade", *value, "source", "confidence", "flag", "id", "group", "part"]
    ours += ["dispute", "grades"]
    taken = {"file", "value", *ours}
    titles = {t: f"table_{t}" if plain(t) in taken else t for t in column_names(columns)}
    for key, row in rows.items():
        row |= {titles[title]: text for title, text in columns[key].items()}
    return ["file", *titles.values(), *ours], list(rows.values())


def _predicted(project: Project, photos: list[Photo]) -> dict[str, Cells]:
    """What `predict` would write."""
    from exporters.runtime.grading import Graded
    from workbench.deployment.predicting import grades_of
    from workbench.models.screening import flags
    from workbench.models.storing import load_model

    model = load_model(project)
    probabilities = model.probabilities(project, photos, exact=True)
    if missing := len(photos) - len(probabilities):
        say(f"{counted(missing, 'photo')} cannot be read now, and got no grade.")
    grades, flagged, found = grades_of(project, model), flags(project, None, photos, exact=True), {}
    for key, shares in probabilities.items():
        row = grades.row(Graded("", shares, flagged.get(key, "")))
        cells = dict(zip(grades.header, row, strict=True))
        kept = {title: cells.get(title) or None for title in ("label", "confidence", "flag")}
        found[key] = kept | {"grade": cells["label"], "value": cells.get("value"), "source": MODEL}
    return found
