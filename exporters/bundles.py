"""Writes a bundle, whole or not at all, after checking it against the model."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from PIL import ExifTags, Image
from torch import nn

from exporters import detector, graph, placing, precisions
from exporters.arithmetic import multiply_adds
from exporters.card import model_card
from exporters.runtime import preprocess
from exporters.runtime.bundle import (
    DETECTOR_FILE,
    FORMAT,
    INPUT,
    MANIFEST,
    SCREEN_FILE,
    Bundle,
    checksum,
)
from exporters.runtime.detection import Detector
from exporters.runtime.grading import Array
from exporters.runtime.screening import Screen
from exporters.runtime.view import View
from exporters.targets import ExportError, Target

SCRIPTS = ("predict", "build_engine", "benchmark", "update")
SCRIPT = """import os

from runtime.{name} import main
from runtime.bundle import as_command

as_command(main, os.path.dirname(os.path.abspath(__file__)))
"""
PREPROCESSING = (
    "Turn the photo upright by its EXIF, convert it to sRGB, rotate a portrait 90 degrees "
    "anticlockwise, and resize all of it bicubically, with no crop. Then apply any "
    "`steps` in the manifest (runtime/view.py)."
)
REQUIREMENTS = Path(__file__).parent / "requirements"
SAME_AS_MODEL = 0.005


@dataclass(frozen=True)
class Contents:
    module: nn.Module
    """Batch x height x width x RGB in; probabilities, any heat maps and features out."""
    heat_maps: bool
    description: dict[str, Any]
    """For the manifest: `classes`, `ordered`, `decision_rule`, `model` and `audit`."""
    screen: Screen
    references: Array
    """A few photos at the input size, before any of the `steps`."""
    sample: Callable[[], Array]
    """Many photos, as model input, to calibrate and to try the lower precisions."""
    steps: Sequence[str] = ()
    detector: tuple[Path, float] | None = None
    """Its graph, and its threshold."""


def write_bundle(
    contents: Contents, target: Target, out: Path, scratch: Path, force: bool = False
) -> Bundle:
    """Keeps the other files in `out`. `scratch` is a free name beside it, which the caller owns."""
    (scratch / "references").mkdir(parents=True)
    _fill(scratch, contents, target)
    placing.place(scratch, out.resolve(), force)
    return Bundle(str(out))


def _write_graphs(
    folder: Path, full: onnx.ModelProto, contents: Contents, target: Target, references: Array
) -> tuple[dict[str, str], dict[str, tuple[Array, Array]], list[str]]:
    """Each precision's file and its outputs for the references, and notes on the trials."""
    onnx.save(full, folder / "model.onnx")
    graphs, expected = {"fp32": "model.onnx"}, {"fp32": precisions.outputs(full, references)}
    _check_against_model(contents, references, expected["fp32"][0])
    notes = []
    if lower := target.precisions[1:]:
        rule = np.array(contents.description["decision_rule"])
        trial = precisions.Trial(full, contents.sample(), rule, contents.screen)
    for precision in lower:
        attempt = trial.attempt(precision)
        notes.append(attempt.note)
        if not attempt.graph:
            continue
        expected[precision] = precisions.outputs(attempt.graph, references)
        if target.opset < 17:  # TensorRT 8.2 lowers the backbones' precision itself.
            graphs[precision] = graphs["fp32"]
        else:
            graph.check_operators(attempt.graph, target)
            graphs[precision] = f"model.{precision}.onnx"
            onnx.save(attempt.graph, folder / graphs[precision])
    return graphs, expected, notes


def _fill(folder: Path, contents: Contents, target: Target) -> None:
    size = (contents.references.shape[2], contents.references.shape[1])
    files = _write_references(folder, contents.references)
    references = np.stack([View(size, contents.steps).load(str(folder / name)) for name in files])
    finder = contents.detector and detector.for_target(contents.detector[0].read_bytes(), target)
    full = graph.to_onnx(contents.module, size, target.opset, contents.heat_maps)
    graph.check_operators(full, target)
    graphs, expected, notes = _write_graphs(folder, full, contents, target, references)
    foreignness = {name: contents.screen.foreignness(one[1]) for name, one in expected.items()}
    (folder / SCREEN_FILE).write_bytes(contents.screen.as_bytes())
    shutil.copyfile(REQUIREMENTS / f"{target.name}.txt", folder / "requirements.txt")
    source = Path(preprocess.__file__).parent
    shutil.copytree(source, folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    for name in SCRIPTS:
        (folder / f"{name}.py").write_bytes(SCRIPT.format(name=name).encode())
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "target": target.name,
        "opset": target.opset,
        **contents.description,
        "input": {
            "name": INPUT,
            "width": size[0],
            "height": size[1],
            "preprocessing": PREPROCESSING,
            "steps": list(contents.steps),
        },
        "outputs": [output.name for output in full.graph.output],
        "graphs": graphs,
        "megabytes": round(full.ByteSize() / 1e6, 1),
        "multiply_adds": multiply_adds(contents.module, torch.zeros(1, size[1], size[0], 3)),
        "notes": notes,
        "references": [
            {"file": name}
            | {precision: rows[at].tolist() for precision, (rows, _) in expected.items()}
            | {"foreignness": {precision: float(one[at]) for precision, one in foreignness.items()}}
            for at, name in enumerate(files)
        ],
        "versions": {
            n: version(n) for n in ("severity-workbench", "torch", "timm", "onnx", "pillow")
        },
    }
    if contents.detector and finder:
        (content, described), threshold = finder, contents.detector[1]
        (folder / DETECTOR_FILE).write_bytes(content)
        manifest["detector"], find = described | {"threshold": threshold}, Detector(content, 0)
        for one in manifest["references"]:
            one["detector"] = find.best_score(str(folder / one["file"]))
    (folder / "MODEL_CARD.md").write_text(model_card(manifest), "utf-8")
    written = sorted(path for path in folder.rglob("*") if path.is_file())
    manifest["checksums"] = {p.relative_to(folder).as_posix(): checksum(str(p)) for p in written}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2))


def _write_references(folder: Path, photos: Sequence[Array]) -> list[str]:
    """The first is stored upside down with an EXIF tag, to catch a device that ignores the tag."""
    names = [f"references/{number}.jpg" for number in range(len(photos))]
    for name, pixels in zip(names, photos, strict=True):
        image, exif = Image.fromarray(pixels), Image.Exif()
        if name == names[0]:
            image, exif[ExifTags.Base.Orientation] = image.rotate(180), 3
        image.save(folder / name, quality=95, subsampling=0, exif=exif)
    return names


def _check_against_model(contents: Contents, pixels: Array, found: Array) -> None:
    with torch.inference_mode():
        outputs = contents.module(torch.from_numpy(pixels).float())
    gap = np.abs(outputs[0].numpy() - found).max()
    if not gap <= SAME_AS_MODEL:
        raise ExportError(
            f"The ONNX graph differs from the trained model by {gap:.4f}, so nothing was written. "
            "Choose another backbone."
        )
