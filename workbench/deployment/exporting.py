"""`export`: a model, with what is known about it, as a bundle."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from exporters import placing
from exporters.runtime import engines
from exporters.runtime.bundle import Refused
from exporters.runtime.switching import make_current
from exporters.runtime.view import View
from exporters.targets import TARGETS, ExportError
from workbench.deployment.predicting import grades_of
from workbench.features.decoding import Pixels, decoded, view_of
from workbench.models.model import Model
from workbench.models.screening import screen_of
from workbench.models.storing import load_model
from workbench.store.answers import Labels
from workbench.store.bundles import record_bundle
from workbench.store.outputs import check_output
from workbench.store.photos import Photo, out_of_reach
from workbench.store.project import Project
from workbench.store.splits import training_sample
from workbench.store.versions import SMALL, Version, bundle_name, miss_cost, stored_model, version
from workbench.support.errors import WorkbenchError
from workbench.support.files import partial_path
from workbench.support.progress import say

if TYPE_CHECKING:
    from exporters.bundles import Contents

SAMPLE = 128
REFERENCES = 4


@dataclass(frozen=True)
class Exported:
    model: int
    target: str
    folder: str
    precisions: list[str]
    engine: str | None
    notes: list[str]


def write_model(
    project: Project,
    scores: Callable[[Project, int], dict[str, Any]],
    target: str = "onnx",
    out: str | Path | None = None,
    heat_maps: bool = False,
    engine: bool = False,
    model: int | None = None,
    force: bool = False,
) -> Exported:
    """Without `out`, writes to `exports/` and points `exports/current` at the model in use.

    `scores` gives a model's accuracy for its card.
    """
    if target not in TARGETS:
        raise WorkbenchError(f"The target must be one of {', '.join(TARGETS)}; got {target!r}.")
    which = version(project, model)
    folder = Path(out or project.subfolder("exports") / bundle_name(project, which.id, target))
    try:
        _check_folder(project, folder, force)
        with partial_path(folder.resolve().parent) as scratch:
            contents = _contents(project, which, scores, heat_maps)
            from exporters.bundles import write_bundle

            bundle = write_bundle(contents, TARGETS[target], folder, scratch, force)
    except ExportError as error:
        raise WorkbenchError(str(error)) from None
    from exporters.card import cost

    if out:
        record_bundle(project, bundle.folder)
    notes, built = [cost(bundle.manifest), *bundle.manifest["notes"]], None
    if TARGETS[target].is_jetson and which.kind != SMALL:
        notes.append("`workbench train --small` makes a model that a Jetson runs far faster.")
    try:
        built = engines.build(bundle)
        notes.append("A TensorRT engine was built for this machine; other devices build their own.")
    except Refused as reason:
        if engine:
            raise WorkbenchError(
                f"The bundle is in {folder}, without an engine. {reason}"
            ) from None
        if TARGETS[target].is_jetson:
            notes.append(f"No engine was built here. {reason}")
    # Where passes deliver to a Jetson, `current` is theirs, and never a large model.
    suits = which.kind == SMALL or not TARGETS[project.settings.jobs.target].is_jetson
    if not out and which.current and suits:
        make_current(str(folder.parent / "current"), str(folder))
    return Exported(which.id, target, bundle.folder, list(bundle.manifest["graphs"]), built, notes)


def _check_folder(project: Project, folder: Path, force: bool) -> None:
    placing.check_folder(folder, force)
    if folder.resolve() == project.folder:
        raise WorkbenchError(f"{folder} is the project's own folder. Name another.")
    if not folder.resolve().is_relative_to(project.folder / "exports"):
        check_output(project, folder / "model.onnx", "export", force=True)


def _contents(
    project: Project,
    which: Version,
    scores: Callable[[Project, int], dict[str, Any]],
    heat_maps: bool,
) -> Contents:
    chosen = load_model(project, which.id)
    drawn = training_sample(project, 4 * SAMPLE, "export")
    if not (sample := [photo for photo in drawn if photo.file(project)][:SAMPLE]):
        raise out_of_reach(drawn)
    say(f"Exporting model {which.id} and checking it in ONNX Runtime.")
    from exporters.bundles import Contents
    from workbench.deployment.graphs import WithFeatures
    from workbench.models.grader import Grader

    encoder, finder, view = chosen.encoder, chosen.encoder.finder, view_of(project, chosen.encoder)

    def pixels(photos: list[Photo], view: View = view) -> Pixels:
        batches = decoded(project, photos, view, "Reading")
        return np.stack([one for batch in batches for one in batch.values()])

    grader = Grader(project, chosen)
    if heat_maps:
        grader.add_heat_maps(pixels(sample[: SAMPLE // 4]))
    return Contents(
        WithFeatures(grader),
        heat_maps,
        _description(project, which, chosen) | {"audit": scores(project, which.id)},
        screen_of(project, which.id),
        pixels(_references(project, chosen, sample), View(encoder.size)),
        lambda: pixels(sample),
        encoder.steps,
        (project.folder / "models" / finder.file, finder.threshold) if finder else None,
    )


def _references(project: Project, model: Model, sample: list[Photo]) -> list[Photo]:
    """From doubtful, where an error shows most, to sure, and across the classes."""
    shares = model.probabilities(project, sample[: SAMPLE // 4])
    ranked = sorted((p for p in sample if p.id in shares), key=lambda p: shares[p.id].max())
    by_class = {int(shares[photo.id].argmax()): photo for photo in ranked}
    chosen = {photo.id: photo for photo in [*ranked[:2], *by_class.values()]}
    return list(chosen.values())[: REFERENCES + 2]


def _description(project: Project, which: Version, model: Model) -> dict[str, Any]:
    scale, labels = project.scale, Labels(project).of
    counts = Counter(labels.get(key) for key in model.held_out)
    inputs = stored_model(project, which.id).inputs
    grades = grades_of(project, model)
    numeric = {"numeric": {"edges": grades.edges, "unit": grades.unit}} if grades.edges else {}
    return {
        "classes": grades.classes,
        **numeric,
        "ordered": scale.ordered,
        "decision_rule": model.classifier.rule.tolist(),
        "miss_cost": miss_cost(project),
        "model": {
            **{key: getattr(which, key) for key in ("id", "kind", "at", "labels", "spent")},
            "labels_by_class": {name: counts[scale.number(name) or 0] for name in grades.classes},
            "training_fingerprint": inputs,
            "training_photos": list(model.held_out),
            "backbones": [branch.name for branch in model.encoder.branches],
            "encoder": json.loads(model.encoder.as_json()),
        },
    }
