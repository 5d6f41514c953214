"""`export`: a model, with what is known about it, as a bundle."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from exporters.runtime import engines
from exporters.runtime.bundle import Refused, point_link
from exporters.runtime.view import View
from exporters.targets import TARGETS, ExportError
from workbench.features.decoding import Pixels, decoded, view_of
from workbench.models.model import Model, load_model
from workbench.store.answers import Labels
from workbench.store.photos import Photo, out_of_reach
from workbench.store.project import Project
from workbench.store.splits import training_sample
from workbench.store.versions import Version, bundle_name, miss_cost, stored_model, version
from workbench.support.errors import WorkbenchError
from workbench.support.progress import say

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
) -> Exported:
    """Without `out`, writes to `exports/` and points `exports/current` at the model in use.

    `scores` gives a model's accuracy for its card.
    """
    if target not in TARGETS:
        raise WorkbenchError(f"The target must be one of {', '.join(TARGETS)}; got {target!r}.")
    which = version(project, model)
    chosen = load_model(project, which.id)
    folder = (
        Path(out) if out else project.subfolder("exports") / bundle_name(project, which.id, target)
    )
    drawn = training_sample(project, 4 * SAMPLE, "export")
    if not (sample := [photo for photo in drawn if photo.file(project)][:SAMPLE]):
        raise out_of_reach(drawn)
    say(f"Exporting model {which.id} and checking it in ONNX Runtime.")
    from exporters.bundles import Contents, write_bundle
    from workbench.models.grader import Grader

    encoder, finder, view = chosen.encoder, chosen.encoder.finder, view_of(project, chosen.encoder)

    def pixels(photos: list[Photo], view: View = view) -> Pixels:
        batches = decoded(project, photos, view, "Reading")
        return np.stack([one for batch in batches for one in batch.values()])

    grader = Grader(project, chosen)
    if heat_maps:
        grader.add_heat_maps(pixels(sample[: SAMPLE // 4]))
    contents = Contents(
        grader,
        heat_maps,
        _description(project, which, chosen) | {"audit": scores(project, which.id)},
        pixels(_references(project, chosen, sample), View(encoder.size)),
        lambda: pixels(sample),
        encoder.steps,
        (project.folder / "models" / finder.file, finder.threshold) if finder else None,
    )
    try:
        bundle = write_bundle(contents, TARGETS[target], folder)
    except ExportError as error:
        raise WorkbenchError(str(error)) from None
    notes, built = list(bundle.manifest["notes"]), None
    try:
        built = engines.build(bundle)
        notes.append("A TensorRT engine was built for this machine; other devices build their own.")
    except Refused as reason:
        if engine:
            raise WorkbenchError(
                f"The bundle is in {folder}, without an engine. {reason}"
            ) from None
        notes += [f"No engine was built here. {reason}"] * (target != "onnx")
    if not out and which.current:
        point_link(str(folder.parent / "current"), folder.name)
    return Exported(which.id, target, bundle.folder, list(bundle.manifest["graphs"]), built, notes)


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
    return {
        "classes": model.classes,
        "ordered": scale.ordered,
        "decision_rule": model.classifier.rule.tolist(),
        "miss_cost": miss_cost(project),
        "model": {
            **{key: getattr(which, key) for key in ("id", "kind", "at", "labels", "spent")},
            "labels_by_class": {name: counts[scale.number(name) or 0] for name in model.classes},
            "training_fingerprint": inputs,
            "training_photos": list(model.held_out),
            "backbones": [branch.name for branch in model.encoder.branches],
            "encoder": json.loads(model.encoder.as_json()),
        },
    }
