"""Bundles of a coffee model against `predict`: agreement, lower precisions and speed."""

import subprocess
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from uv import find_uv_bin

import workbench
from benchmarks.data import WORK, give_labels, pool_project, table, task
from benchmarks.report import table as print_table
from exporters.runtime import onnx_backend
from exporters.runtime.bundle import Bundle
from workbench.training.grader import Grader
from workbench.training.model import load_model

TIMED_PHOTOS = 96


def bare_python() -> Path:
    """An environment with only what a device needs."""
    home = WORK / "bare"
    subprocess.run([find_uv_bin(), "venv", "-q", "--clear", home], check=True)
    packages = ["numpy", "pillow", "onnxruntime"]
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", home, *packages], check=True)
    return home / "bin" / "python"


def labels_in(path: Path) -> np.ndarray:
    return np.array([row["label"] for row in table(path)])


def speed(project: workbench.Project, bundle: Bundle, files: list[Path]) -> list[str]:
    """Milliseconds a photo from file to label, with both models loaded; the best of three."""
    grader, infer = Grader(project, load_model(project)), onnx_backend.session(bundle.graph("fp32"))

    @torch.inference_mode()
    def eager() -> None:
        for start in range(0, len(files), 12):
            images = [Image.open(file).convert("RGB") for file in files[start : start + 12]]
            pixels = np.stack([np.asarray(image.resize(bundle.size)) for image in images])
            grader(torch.from_numpy(pixels).float()).argmax(1)

    def ours() -> None:
        for _, shares in bundle.grade([str(file) for file in files], infer):
            (shares @ bundle.rule).argmax()

    laps = np.zeros((3, 2))
    for lap, side in np.ndindex(laps.shape):
        began = time.perf_counter()
        (eager, ours)[side]()
        laps[lap, side] = 1000 * (time.perf_counter() - began) / len(files)
    theirs, own = laps.min(axis=0)
    return [f"{theirs:.1f}", f"{own:.1f}", f"{theirs / own:.1f}"]


def phone_sized(files: list[Path]) -> list[Path]:
    """Real leaves tiled to 12 megapixels."""
    made = [WORK / f"12mp-{number}.jpg" for number in range(12)]
    for file, path in zip(files, made, strict=False):
        tiled = np.tile(np.asarray(Image.open(file)), (12, 8, 1))[:3000, :4000]
        Image.fromarray(tiled).save(path, quality=90)
    return made


def measure(project: workbench.Project, python: Path) -> tuple[list[str], list[list[str]]]:
    data, out = task("coffee"), project.folder / "out.csv"
    bundle = Bundle(workbench.export(project, "jetson-orin").folder)
    test = [data.files[row] for row in np.flatnonzero(data.test)]
    truth = np.array(data.classes)[data.truth[data.test]]

    def on_device(precision: str, files: list[Path]) -> np.ndarray:
        script = bundle.path("predict.py")
        subprocess.run([python, script, *files, "--precision", precision, "--out", out], check=True)
        return labels_in(out)

    workbench.predict(project, data.files, out)
    expected, found = labels_in(out), on_device("fp32", data.files)
    scores = [f"{100 * np.mean(found[data.test] == truth):.1f}"] + [
        f"{100 * np.mean(on_device(name, test) == truth):.1f}"
        if name in bundle.manifest["graphs"]
        else "left out"
        for name in ("fp16", "int8")
    ]
    timings = [speed(project, bundle, files) for files in (test[:TIMED_PHOTOS], phone_sized(test))]
    return [f"{np.sum(found == expected)} of {len(found)}", *scores], timings


def main() -> None:
    data, python = task("coffee"), bare_python()
    project = pool_project(data, "bundles", 0)
    give_labels(project, data, [data.files[row] for row in np.flatnonzero(~data.test)])
    workbench.train(project)
    results = {"quick": measure(project, python)}
    workbench.distil(project, minutes=4)
    results["small"] = measure(project, python)
    header = ["Model", "Same label as `predict`", "Test accuracy, FP32", "FP16", "INT8"]
    print_table("Bundles", header, [[kind, *scores] for kind, (scores, _) in results.items()])
    rows = [
        [kind, size, *timing]
        for kind, (_, timings) in results.items()
        for size, timing in zip(("512 x 256", "12 MP"), timings, strict=True)
    ]
    print_table("Milliseconds a photo", ["Model", "Photos", "Eager FP32", "Bundle", "Ratio"], rows)
