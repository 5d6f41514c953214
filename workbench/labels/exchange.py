"""`labels import` and `labels export`."""

import getpass
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from functools import partial
from pathlib import Path

from exporters.runtime.grading import write_csv
from workbench.errors import WorkbenchError, listed
from workbench.labels.answers import IMPORT, Answer, Labels, record
from workbench.labels.matching import FileNames
from workbench.labels.tables import read_table
from workbench.photos.catalogue import all_photos
from workbench.project.folder import Project, now
from workbench.project.scales import CANNOT_GRADE, Scale, plain

CENSUS_SHARE = 0.95
NO_LABEL = ("", "na", "n/a", "#n/a", "nan", "null", "-", "?")


@dataclass(frozen=True)
class Imported:
    imported: int
    unchanged: int
    notes: list[str]


def import_labels(
    project: Project, path: str | Path, rater: str | None = None, skip_unmatched: bool = False
) -> Imported:
    """Imports a table with `file` and `label`: all of it or, if a row is wrong, none of it."""
    path, scale = Path(path), project.scale
    rows = [
        row
        for row in read_table(path, any_of=["label"])
        if _named(scale, row.cells["label"]) or plain(row.cells["label"]) not in NO_LABEL
    ]
    matched, unmatched = FileNames(project).match(rows, path.parent)
    problems = []
    given: dict[str, str] = {}
    first_row: dict[str, int] = {}
    for row, file, _ in matched:
        if not (label := _named(scale, row.cells["label"])):
            classes = ", ".join(scale.classes)
            problems.append(f"row {row.number}: {row.cells['label']!r} is not one of {classes}")
        elif given.setdefault(file, label) != label:
            problems.append(f"rows {first_row[file]} and {row.number} disagree about {file}")
        first_row.setdefault(file, row.number)
    if unmatched and not skip_unmatched:
        problems = [
            "(add the missing photos first, or pass --skip-unmatched)",
            *problems,
            *unmatched,
        ]
    if problems:
        raise WorkbenchError(f"Nothing was imported from {path}:{listed(problems)}")
    notes = [f"Skipped:{listed(unmatched)}"] if unmatched else []
    return _store(project, given, rater, path.name, notes, overrule=True)


def import_folder_labels(project: Project, paths: Iterable[str]) -> Imported:
    """Labels each photo by the nearest folder that is named as a class, unless it has an answer."""
    given, strays = {}, set()
    for path in paths:
        folders = (project.folder / path).parent.parts[::-1]
        if label := next(filter(None, (_named(project.scale, name) for name in folders)), None):
            given[path] = label
        else:
            strays.add(folders[0])
    notes = [f"Not class names, so left unlabelled:{listed(sorted(strays))}"] if strays else []
    return _store(project, given, None, "folder names", notes, overrule=False)


def export_labels(project: Project, path: str | Path, history: bool = False) -> int:
    """Writes the working labels or, with `history`, every answer ever given. Returns the rows."""
    labels, photos = Labels(project), {photo.id: photo for photo in all_photos(project)}

    def file(photo_id: str) -> str:
        photo = photos[photo_id]
        return str(photo.file(project) or (project.folder / photo.paths[0] if photo.paths else ""))

    if history:
        header = ["file", *(field.name for field in fields(Answer))]
        rows = [[file(answer.photo_id), *astuple(answer)] for answer in labels.log]
    else:
        header = ["file", "label", "id", "group", "part"]
        names = dict.fromkeys(labels.ungradable, CANNOT_GRADE)
        names |= {photo_id: project.scale.classes[label] for photo_id, label in labels.of.items()}
        rows = sorted(
            [
                file(key),
                name,
                key,
                photo.plant or photo.group_id,
                "audit" if photo.audit else "train",
            ]
            for key, name in names.items()
            for photo in [photos[key]]
        )
    write_csv(str(path), [header, *rows])
    return len(rows)


def _named(scale: Scale, text: str) -> str | None:
    number = scale.number(text)
    if number is None:
        return CANNOT_GRADE if plain(text) == CANNOT_GRADE else None
    return scale.classes[number]


def _store(
    project: Project,
    given: dict[str, str],
    rater: str | None,
    source: str,
    notes: list[str],
    overrule: bool,
) -> Imported:
    with project.transaction():
        files: dict[str, dict[str, str]] = defaultdict(dict)
        for path, photo_id in project.db.execute("SELECT path, photo_id FROM files"):
            if photo_id and path in given:
                files[photo_id][given[path]] = path
        labels, answers, clashes = Labels(project), [], []
        answer = partial(
            Answer, rater=rater or getpass.getuser(), source=source, key=IMPORT, at=now()
        )
        for photo_id, by_label in files.items():
            label, *others = by_label
            if others:
                clashes.append(" and ".join(f"{path} ({name})" for name, path in by_label.items()))
            elif photo_id in labels.answered and not overrule:
                continue
            elif label == CANNOT_GRADE:
                if photo_id not in labels.ungradable:
                    answers.append(answer(photo_id, "cannot grade", None))
            elif labels.of.get(photo_id) != project.scale.number(label):
                answers.append(answer(photo_id, "grade", label))
        record(project, answers)
        (photos,) = project.db.execute("SELECT count(*) FROM photos").fetchone()
        if len(labels.answered | files.keys()) >= CENSUS_SHARE * photos:
            project.db.execute("UPDATE photos SET census = 1")
    if clashes:
        notes.append(f"Identical photos with different labels were left out:{listed(clashes)}")
    return Imported(len(answers), len(files) - len(answers) - len(clashes), notes)
