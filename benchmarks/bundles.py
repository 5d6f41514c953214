"""Bundles of a coffee model against `predict`: agreement, lower precisions and speed."""

import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from uv import find_uv_bin

import workbench
from benchmarks.data import WORK, remembered, table, task
from benchmarks.finetuning import run_of
from benchmarks.report import table as print_table
from benchmarks.speed import phone_sized
from exporters.arithmetic import multiply_adds
from exporters.bundles import REQUIREMENTS
from exporters.runtime import engines
from exporters.runtime.bundle import Bundle
from workbench.models.grader import Grader
from workbench.models.storing import load_model
from workbench.store.versions import bundle_name

TIMED_PHOTOS = 48


def bare_python() -> Path:
    """An environment with only what a device needs."""
    home = WORK / "bare"
    subprocess.run([find_uv_bin(), "venv", "-q", "--clear", home], check=True)
    packages = ["-r", str(REQUIREMENTS / "onnx.txt")]
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", home, *packages], check=True)
    return home / "bin" / "python"


def labels_in(path: Path) -> np.ndarray:
    return np.array([row["label"] for row in table(path)])


def speed(project: workbench.Project, large: int, bundle: Bundle, files: list[Path]) -> list[str]:
    """Milliseconds a photo from file to label, with both models loaded; the best of three.

    The eager side is always the large model.
    """
    grader, (pipeline, _) = (
        Grader(project, load_model(project, large)),
        engines.best_pipeline(bundle),
    )

    @torch.inference_mode()
    def eager() -> None:
        for start in range(0, len(files), 12):
            images = [Image.open(file).convert("RGB") for file in files[start : start + 12]]
            pixels = np.stack([np.asarray(image.resize(grader.size)) for image in images])
            grader(torch.from_numpy(pixels).float()).argmax(1)

    def ours() -> None:
        for graded in pipeline.grade_files([str(file) for file in files], print):
            bundle.grades.row(graded)

    laps = np.zeros((3, 2))
    for lap, side in np.ndindex(laps.shape):
        began = time.perf_counter()
        (eager, ours)[side]()
        laps[lap, side] = 1000 * (time.perf_counter() - began) / len(files)
    theirs, own = laps.min(axis=0)
    return [f"{theirs:.1f}", f"{own:.1f}", f"{theirs / own:.1f}"]


def scores(project: workbench.Project, model: int, python: Path) -> list[str]:
    data, out = task("coffee"), project.folder / "out.csv"
    bundle = Bundle(workbench.export(project, "jetson-orin", model=model).folder)
    test = [data.files[row] for row in np.flatnonzero(data.test)]
    truth = np.array(data.classes)[data.truth[data.test]]

    def on_device(precision: str, files: list[Path]) -> np.ndarray:
        script = bundle.path("predict.py")
        subprocess.run(
            [python, script, *files, "--precision", precision, "--out", out, "--force"], check=True
        )
        return labels_in(out)

    def accuracy(precision: str) -> str:
        if precision not in bundle.manifest["graphs"]:
            return "left out"
        return f"{100 * np.mean(on_device(precision, test) == truth):.1f}"

    workbench.predict(project, test, out, model, force=True)
    expected, found = labels_in(out), on_device("fp32", test)
    full = f"{100 * np.mean(found == truth):.1f}"
    return [
        f"{np.sum(found == expected)} of {len(found)}",
        full,
        accuracy("fp16"),
        accuracy("int8"),
    ]


def costs(bundles: dict[str, Bundle]) -> list[list[object]]:
    peer = timm.create_model("tf_efficientnetv2_b0").eval()
    megabytes = 4 * sum(weights.numel() for weights in peer.parameters()) / 1e6
    found = {
        kind: (b.manifest["megabytes"], b.manifest["multiply_adds"]) for kind, b in bundles.items()
    }
    found["EfficientNetV2-B0, 224 px"] = megabytes, multiply_adds(peer, torch.zeros(1, 3, 224, 224))
    return [[name, f"{size:.1f}", f"{count / 1e9:.2f}"] for name, (size, count) in found.items()]


def main() -> None:
    run_of("coffee", "small", 0)  # Leaves a project with both models.
    data, python = task("coffee"), bare_python()
    project = workbench.Project(WORK / "projects" / "small-coffee-0")
    models = {one.kind: one.id for one in workbench.versions(project)}
    rows = [
        [kind, *remembered(f"bundle {kind}", partial(scores, project, number, python))]
        for kind, number in models.items()
    ]
    header = ["Model", "Same label as `predict`", "Test accuracy, FP32", "FP16", "INT8"]
    print_table("Bundles", header, rows)
    sizes = {"512 x 256": data.files[:TIMED_PHOTOS], "12 MP": phone_sized(12)}
    exports = project.folder / "exports"
    bundles = {
        kind: Bundle(str(exports / bundle_name(project, number, "jetson-orin")))
        for kind, number in models.items()
    }
    rows = [
        [kind, size, *speed(project, models["quick"], bundle, files)]
        for kind, bundle in bundles.items()
        for size, files in sizes.items()
    ]
    header = ["Bundle", "Photos", "Large model, eager FP32", "Bundle", "Ratio"]
    print_table("Milliseconds a photo", header, rows)
    print_table("Size and arithmetic", ["Model", "MB", "Billion multiply-adds"], costs(bundles))
