"""`detector`: gives the project a detector, trained from boxes or brought as ONNX."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from active_learning.arrays import Floats, numbered
from active_learning.metrics import Estimate
from exporters.runtime.detection import Detector
from workbench.features.spec import Finder, input_size
from workbench.importers.boxes import read_boxes
from workbench.models.detecting import boxes_in
from workbench.models.storing import store_file
from workbench.store.photos import Photo, lot, out_of_reach, photos_by_id
from workbench.store.project import Project
from workbench.store.splits import expose, trainable
from workbench.support.errors import WorkbenchError
from workbench.training.detector.scoring import Matches

MINUTES = 10
LEAST_SIZE = 416
MIN_GROUPS, MIN_SCORED_GROUPS = 20, 10
USUAL_THRESHOLD, LOWEST_SCORE = 0.25, 0.01
MAX_BYTES = 2**30


@dataclass(frozen=True)
class Detecting:
    threshold: float
    trained_on: int
    scored_on: int
    map_50: Estimate | None
    map_50_95: Estimate | None
    missed: int
    """Scored photos that have a box, and were called empty."""
    notes: list[str]


def set_detector(
    project: Project,
    boxes: str | Path | None = None,
    onnx: str | Path | None = None,
    minutes: float | None = None,
    size: int | None = None,
) -> Detecting | None:
    """Trains on four fifths of the boxed groups; the others choose the threshold.

    Those and the audit photos give the mAP. With `onnx`, nothing is trained. Under torchrun, all
    processes but the first return None.
    """
    if not (boxes or onnx):
        raise WorkbenchError("Give --boxes to train a detector, or --onnx to bring one.")
    truth, notes = read_boxes(project, Path(boxes)) if boxes else ({}, [])
    photos, train = photos_by_id(project, truth), []
    if onnx:
        graph = _checked(Path(onnx))
    else:
        from workbench.support.distributed import is_first_process
        from workbench.training.detector.training import trained_graph
        from workbench.training.workspace import workspace_for

        train = _to_train_on(project, photos)
        expose(project, (photo.id for photo in trainable(photos)))
        shape = input_size(project, size or max(project.scale.size, LEAST_SIZE))
        with workspace_for(project, minutes or MINUTES) as space:
            graph = trained_graph(space, train, truth, shape)
        if not is_first_process():
            return None
    trained = {photo.id for photo in train}
    held = [photo for photo in photos if photo.id not in trained]
    found = _found(project, Detector(graph, LOWEST_SCORE), held)

    def matches(photos: list[Photo]) -> Matches:
        return Matches.of([found[p.id] for p in photos], [truth[p.id] for p in photos])

    deciding = trainable(held)
    threshold = (matches(deciding).best_threshold() if deciding else None) or USUAL_THRESHOLD
    finder = Finder(store_file(project, "detector", graph, "onnx"), threshold)
    project.remember("detector", asdict(finder))
    groups, figures = numbered(photo.group_id for photo in held), (None, None)
    if len(set(groups)) >= MIN_SCORED_GROUPS:
        figures = matches(held).mean_average_precision(groups)  # type: ignore[assignment]
    missed = sum(len(truth[p.id]) > 0 and not np.any(found[p.id][:, 4] >= threshold) for p in held)
    return Detecting(threshold, len(train), len(held), *figures, missed, notes)


def _to_train_on(project: Project, photos: list[Photo]) -> list[Photo]:
    groups = {photo.group_id or "" for photo in trainable(photos)}
    if len(groups) < MIN_GROUPS:
        raise WorkbenchError(
            f"A detector needs boxes on {MIN_GROUPS} groups outside the audit; there are "
            f"{len(groups)}. Draw more."
        )
    kept = set(sorted(groups, key=lambda name: lot(project, "boxes", name))[len(groups) // 5 :])
    return [photo for photo in photos if photo.group_id in kept]


def _found(project: Project, detector: Detector, photos: list[Photo]) -> dict[str, Floats]:
    files = [str(photo.file(project) or "") for photo in photos]
    results = dict(boxes_in(detector, files))
    if lost := [p for p, file in zip(photos, files, strict=True) if isinstance(results[file], str)]:
        raise out_of_reach(lost)
    return {photo.id: np.asarray(results[file]) for photo, file in zip(photos, files, strict=True)}


def _checked(path: Path) -> bytes:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise WorkbenchError(f"{path} must be an ONNX file of at most 1 GiB.")
    graph = path.read_bytes()
    try:
        Detector(graph, USUAL_THRESHOLD)(Image.new("RGB", (64, 64)))
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise WorkbenchError(f"{path} cannot be used as a detector: {error}") from None
    return graph
