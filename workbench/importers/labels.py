"""`labels import`: all of a file or, if a row is wrong, none of it."""

import getpass
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from workbench.importers.annotations import read_export
from workbench.importers.dates import read_dates
from workbench.importers.matching import FileNames, Match
from workbench.importers.tables import BLANKS, Row, read_table
from workbench.store.answers import Answer, Labels, Origin, record
from workbench.store.audit import record_census
from workbench.store.photos import all_photos
from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE, Scale, plain
from workbench.support.errors import WorkbenchError, listed
from workbench.support.files import now


@dataclass(frozen=True)
class Imported:
    imported: int
    unchanged: int
    notes: list[str]


def import_labels(
    project: Project,
    path: str | Path,
    rater: str | None = None,
    skip_unmatched: bool = False,
    field: bool = False,
) -> Imported:
    """Imports a table with `file` and `label`, or Label Studio's JSON export.

    With `field`, the table has `group`, `date` and `label`, and scores that plant's photos of
    that day.
    """
    path, scale = Path(path), project.scale
    if path.suffix.lower() == ".json":
        answers, problems, unmatched = read_export(project, path)
        notes = _check(path, problems, unmatched, skip_unmatched)
        with project.transaction():
            known = {(answer.photo_id, answer.key) for answer in Labels(project).log}
            new = [answer for answer in answers if (answer.photo_id, answer.key) not in known]
            _record(project, new)
        return Imported(len(new), len(answers) - len(new), notes)
    table = (
        read_table(path, ["label", "date", "site"], "group")
        if field
        else read_table(path, ["label"])
    )
    if field and table and not {"label", "date"} <= table[0].cells.keys():
        raise WorkbenchError(f"{path} must have the columns `group`, `date` and `label`.")
    rows = [
        row
        for row in table
        if _named(scale, row.cells["label"]) or plain(row.cells["label"]) not in BLANKS
    ]
    if not rows:
        raise WorkbenchError(f"{path} has no labels below its header.")
    matched, unmatched = (
        _visits(project, path, rows) if field else FileNames(project).match(rows, path.parent)
    )
    problems, given = [], defaultdict[str, dict[str, str]](dict)
    first: dict[str, tuple[int, str]] = {}
    for row, file, photo_id in matched:
        if not (label := _named(scale, row.cells["label"])):
            problems.append(
                f"row {row.number}: {row.cells['label']!r} is not one of {', '.join(scale.names)}"
            )
        elif first.setdefault(file, (row.number, label))[1] != label:
            problems.append(f"rows {first[file][0]} and {row.number} disagree about {file}")
        else:
            given[photo_id][label] = file
    notes = _check(path, list(dict.fromkeys(problems)), unmatched, skip_unmatched)
    return _store(project, given, rater, path.name, Origin.FIELD if field else Origin.IMPORT, notes)


def import_folder_labels(project: Project, paths: Iterable[str]) -> Imported:
    """Labels each photo by the nearest folder that is named as a class, unless it has an answer."""
    ids = dict(project.db.execute("SELECT path, photo_id FROM files").fetchall())
    answered, given, strays = (
        Labels(project).answered,
        defaultdict[str, dict[str, str]](dict),
        set(),
    )
    for path in paths:
        folders = (project.folder / path).parent.parts[::-1]
        if not (
            label := next(filter(None, (_named(project.scale, name) for name in folders)), None)
        ):
            strays.add(folders[0])
        elif ids[path] and ids[path] not in answered:
            given[ids[path]][label] = path
    notes = [f"Not class names, so left unlabelled:{listed(sorted(strays))}"] if strays else []
    return _store(project, given, None, "folder names", Origin.IMPORT, notes)


def _named(scale: Scale, text: str) -> str | None:
    return CANNOT_GRADE if plain(text) == CANNOT_GRADE else scale.spelling(text)


def _visits(project: Project, path: Path, rows: list[Row]) -> tuple[list[Match], list[str]]:
    read_dates(path, rows)
    taken = defaultdict(list)
    for photo in all_photos(project):
        taken[photo.plant, photo.day].append(photo)
    matched, unmatched = [], []
    for row in rows:
        visit = f"plant {row.cells['group']} on {row.cells['date']}"
        site = plain(row.cells.get("site", ""))
        photos = [
            photo
            for photo in taken[plain(row.cells["group"]), row.cells["date"]]
            if not site or not photo.site or plain(photo.site) == site
        ]
        if not photos:
            unmatched.append(f"row {row.number}: there is no photo of {visit}")
        elif len({photo.site for photo in photos}) > 1:
            unmatched.append(f"row {row.number}: several sites have a {visit}; give its `site`")
        else:
            matched += [Match(row, f"{visit} {site}".strip(), photo.id) for photo in photos]
    return matched, unmatched


def _check(
    path: Path, problems: list[str], unmatched: list[str], skip_unmatched: bool
) -> list[str]:
    if unmatched and not skip_unmatched:
        problems = [
            "(add the missing photos first, or pass --skip-unmatched)",
            *problems,
            *unmatched,
        ]
    if problems:
        raise WorkbenchError(f"Nothing was imported from {path}:{listed(problems)}")
    return [f"Skipped:{listed(unmatched)}"] if unmatched else []


def _store(
    project: Project,
    given: dict[str, dict[str, str]],
    rater: str | None,
    source: str,
    origin: Origin,
    notes: list[str],
) -> Imported:
    """`given` has, for each photo, each label that it was given and the file that got it."""
    who, when, answers, clashes, outranked = rater or getpass.getuser(), now(), [], [], 0
    with project.transaction():
        labels = Labels(project)
        for photo_id, files in given.items():
            label, *others = files
            if others:
                clashes.append(" and ".join(f"{file} ({name})" for name, file in files.items()))
                continue
            scored = any(
                vote.origin == Origin.FIELD for vote in labels.votes.get(photo_id, {}).values()
            )
            if _says(project, labels, photo_id, label) and (origin != Origin.FIELD or scored):
                continue
            outranked += scored and origin != Origin.FIELD
            if label == CANNOT_GRADE:
                answers.append(
                    Answer(photo_id, "cannot grade", None, who, origin, source, origin, when)
                )
            else:
                answers.append(Answer(photo_id, "grade", label, who, origin, source, origin, when))
        _record(project, answers)
    if clashes:
        notes.append(f"Identical photos with different labels were left out:{listed(clashes)}")
    if outranked:
        notes.append(f"{outranked} of them are logged but not used: a field score outranks them.")
    return Imported(len(answers), len(given) - len(answers) - len(clashes), notes)


def _says(project: Project, labels: Labels, photo_id: str, label: str) -> bool:
    """Whether the working label is this one already."""
    scale = project.scale
    if label == CANNOT_GRADE:
        return photo_id in labels.ungradable
    if label in scale.grades or label not in scale.classes:
        return scale.spelling(labels.grade(photo_id) or "") == label
    return labels.of.get(photo_id) == scale.number(label)


def _record(project: Project, answers: list[Answer]) -> None:
    record(project, answers)
    if answers:
        record_census(project, Labels(project))
