"""Writes a bundle, whole or not at all, after checking it against the model."""

import json
import shutil
import tempfile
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

from exporters import graph, precisions
from exporters.card import model_card
from exporters.runtime import preprocess
from exporters.runtime.bundle import DETECTOR_FILE, FORMAT, INPUT, MANIFEST, Bundle, checksum
from exporters.runtime.grading import Array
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
SAME_AS_MODEL = 0.005


@dataclass(frozen=True)
class Contents:
    module: nn.Module
    """Batch x height x width x RGB in; probabilities out, and then any heat maps."""
    heat_maps: bool
    description: dict[str, Any]
    """For the manifest: `classes`, `ordered`, `decision_rule`, `model` and `audit`."""
    references: Array
    """A few photos at the input size, before any of the `steps`."""
    sample: Callable[[], Array]
    """Many photos, as model input, to calibrate and to try the lower precisions."""
    steps: Sequence[str] = ()
    detector: tuple[Path, float] | None = None
    """Its graph, and its threshold."""


def write_bundle(contents: Contents, target: Target, out: Path) -> Bundle:
    """Replaces `out` only if it is empty or a bundle, and keeps other files that are in it."""
    if out.exists() and any(out.iterdir()) and not (out / "runtime" / "bundle.py").exists():
        raise ExportError(f"{out} holds other files. Name a new or empty folder.")
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        new, old = Path(scratch) / "new", Path(scratch) / "old"
        (new / "references").mkdir(parents=True)
        _fill(new, contents, target)
        if (out / MANIFEST).exists():
            ours = {name.split("/")[0] for name in Bundle(str(out)).manifest["checksums"]}
            shutil.copytree(
                out,
                new,
                symlinks=True,
                ignore=lambda at, _: {*ours, MANIFEST, "engines"} if Path(at) == out else (),
                dirs_exist_ok=True,
            )
        if out.exists():
            out.rename(old)
        new.rename(out)
    return Bundle(str(out))


def _fill(folder: Path, contents: Contents, target: Target) -> None:
    size = (contents.references.shape[2], contents.references.shape[1])
    files = _write_references(folder, contents.references)
    references = np.stack([View(size, contents.steps).load(str(folder / name)) for name in files])
    full = graph.to_onnx(contents.module, size, target.opset, contents.heat_maps)
    graph.check_operators(full, target)
    onnx.save(full, folder / "model.onnx")
    graphs, expected = {"fp32": "model.onnx"}, {"fp32": precisions.probabilities(full, references)}
    _check_against_model(contents, references, expected["fp32"])
    notes = []
    if target.opset < 17:  # TensorRT 8.2 lowers the precision itself.
        graphs["fp16"], expected["fp16"] = graphs["fp32"], expected["fp32"]
    if lower := [name for name in target.precisions if name not in graphs]:
        rule = np.array(contents.description["decision_rule"])
        trial = precisions.Trial(full, contents.sample(), rule)
    for precision in lower:
        attempt = trial.attempt(precision)
        notes.append(attempt.note)
        if attempt.graph:
            graph.check_operators(attempt.graph, target)
            graphs[precision] = f"model.{precision}.onnx"
            expected[precision] = precisions.probabilities(attempt.graph, references)
            onnx.save(attempt.graph, folder / graphs[precision])
    source = Path(preprocess.__file__).parent
    shutil.copytree(source, folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    for name in SCRIPTS:
        (folder / f"{name}.py").write_text(SCRIPT.format(name=name))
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
        "notes": notes,
        "references": [
            {"file": name} | {precision: rows[at].tolist() for precision, rows in expected.items()}
            for at, name in enumerate(files)
        ],
        "versions": {
            n: version(n) for n in ("severity-workbench", "torch", "timm", "onnx", "pillow")
        },
    }
    if contents.detector:
        shutil.copyfile(contents.detector[0], folder / DETECTOR_FILE)
        manifest["input"]["detector_threshold"] = contents.detector[1]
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
    gap = np.abs((outputs[0] if contents.heat_maps else outputs).numpy() - found).max()
    if not gap <= SAME_AS_MODEL:
        raise ExportError(
            f"The ONNX graph differs from the trained model by {gap:.4f}, so nothing was written. "
            "Choose another backbone."
        )
