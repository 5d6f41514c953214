"""`predict`: grades any photos, whether or not they were added."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from exporters.runtime.grading import grade_files, grade_rows, photo_paths, write_csv
from workbench.features.decoding import view_of
from workbench.models.model import load_model
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError, listed
from workbench.support.progress import track


@dataclass(frozen=True)
class Predicted:
    out: str
    photos: int
    unreadable: dict[str, str]


def predict(
    project: Project, paths: Sequence[str | Path], out: str | Path, model: int | None = None
) -> Predicted:
    """Writes a CSV with `file`, `label`, `confidence` and a probability per class."""
    chosen, files = load_model(project, model), photos_below(paths)
    from workbench.models.grader import Grader

    unreadable: dict[str, str] = {}
    infer = Grader(project, chosen).probabilities
    graded = grade_files(files, view_of(project, chosen.encoder), infer, unreadable.__setitem__)
    rows = list(
        grade_rows(track(graded, "Grading", len(files)), chosen.classes, chosen.classifier.rule)
    )
    require_some_readable(len(files), unreadable)
    write_csv(str(out), rows)
    return Predicted(str(out), len(rows) - 1, unreadable)


def photos_below(paths: Sequence[str | Path]) -> list[str]:
    if not (files := photo_paths(map(str, paths))):
        raise WorkbenchError(f"There are no photos in {', '.join(map(str, paths))}.")
    return files


def require_some_readable(photos: int, unreadable: dict[str, str]) -> None:
    if len(unreadable) == photos:
        reasons = [f"{path}: {why}" for path, why in unreadable.items()]
        raise WorkbenchError(f"No photo could be read:{listed(reasons)}")
