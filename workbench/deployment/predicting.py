"""`predict`: grades any photos, whether or not they were added."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from exporters.runtime.grading import Graded, Grades, Pipeline, photo_paths
from exporters.runtime.screening import REFUSALS, UNFAMILIAR
from workbench.deployment.backends import backend_for
from workbench.features.decoding import view_of
from workbench.models.model import Model
from workbench.models.screening import flags, screen_of
from workbench.models.storing import load_model
from workbench.store.conditions import new_conditions
from workbench.store.outputs import check_output, write_table
from workbench.store.project import Project
from workbench.store.unchanged import added_photos
from workbench.store.versions import version
from workbench.support.errors import WorkbenchError, listed
from workbench.support.progress import track
from workbench.support.spreadsheets import TABLE_SUFFIXES


@dataclass(frozen=True)
class Predicted:
    out: str
    photos: int
    """All that were read, the refused ones included."""
    unreadable: dict[str, str]
    refused: dict[str, int] = field(default_factory=dict)
    """By reason."""
    unfamiliar: int = 0
    """Graded, though unlike the labelled photos."""
    notes: list[str] = field(default_factory=list)


def predict(
    project: Project,
    paths: Sequence[str | Path],
    out: str | Path,
    model: int | None = None,
    force: bool = False,
) -> Predicted:
    """Writes a table with `file`, `label`, `confidence`, a probability per class, and `flag`.

    On a numeric scale it also has `value`, `low` and `high`.
    """
    check_output(project, out, "predict", force, TABLE_SUFFIXES)
    number = version(project, model).id
    chosen, files = load_model(project, number), photos_below(paths)
    by_file = _from_cache(project, number, chosen, files)
    unreadable: dict[str, str] = {}
    if new := [file for file in files if file not in by_file]:
        view, screen = view_of(project, chosen.encoder), screen_of(project, number)
        pipeline = Pipeline(view, backend_for(project, number, chosen), screen)
        graded = track(pipeline.grade_files(new, unreadable.__setitem__), "Grading", len(new))
        by_file |= {one.file: one for one in graded}
    require_some_readable(len(files), unreadable)
    grades = grades_of(project, chosen)
    rows = [grades.row(by_file[file]) for file in files if file in by_file]
    write_table(project, out, [grades.header, *rows], "predict", force)
    counts = Counter(one.flag for one in by_file.values())
    refused = {flag: counts[flag] for flag in REFUSALS if counts[flag]}
    notes = [condition.sentence for condition in new_conditions(project)]
    return Predicted(str(out), len(rows), unreadable, refused, counts[UNFAMILIAR], notes)


def grades_of(project: Project, model: Model) -> Grades:
    """With today's names for the classes. A class that is gone, or was merged, keeps its own."""
    scale = project.scale
    numbers = [scale.number(name) for name in model.classes]
    names = [
        name if number is None or numbers.count(number) > 1 else scale.classes[number]
        for name, number in zip(model.classes, numbers, strict=True)
    ]
    if scale.numeric and names == scale.classes:
        return Grades(names, model.classifier.rule, scale.numeric.edges, scale.numeric.unit)
    return Grades(names, model.classifier.rule)


def _from_cache(
    project: Project, number: int, model: Model, files: Sequence[str]
) -> dict[str, Graded]:
    if model.encoder.finder:  # The cache does not say where the detector found nothing.
        return {}
    added = added_photos(project, files)
    if not added:
        return {}
    photos = list(added.values())
    probabilities = model.probabilities(project, photos, exact=True)
    flagged = flags(project, number, photos, exact=True)
    return {
        file: Graded(file, probabilities[photo.id], flagged.get(photo.id, ""))
        for file, photo in added.items()
        if photo.id in probabilities
    }


def photos_below(paths: Sequence[str | Path]) -> list[str]:
    if not (files := photo_paths(map(str, paths))):
        raise WorkbenchError(f"There are no photos in {', '.join(map(str, paths))}.")
    return files


def require_some_readable(photos: int, unreadable: dict[str, str]) -> None:
    if len(unreadable) == photos:
        reasons = [f"{path}: {why}" for path, why in unreadable.items()]
        raise WorkbenchError(f"No photo could be read:{listed(reasons)}")
