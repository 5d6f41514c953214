import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import workbench
from exporters import fp16, graph, int8, precisions, targets
from exporters.runtime import engines, onnx_backend, tensorrt_backend
from exporters.runtime.bundle import Bundle, Refused, checksum
from exporters.runtime.view import View
from tests.fake_tensorrt import FakeCuda, fake_tensorrt
from tests.helpers import ROOT, on_device, rows
from workbench.features.network import BackboneNetwork
from workbench.features.trunk import Trunk


@pytest.fixture(scope="module")
def made(template, drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    project = workbench.Project(shutil.copytree(template, folder / "project"))
    workbench.import_labels(project, drawn.labels)
    workbench.train(project)
    workbench.export(project, "jetson-orin", folder / "orin", heat_maps=True)
    workbench.export(project, "jetson-tx2", folder / "tx2")
    return SimpleNamespace(project=project, orin=folder / "orin", tx2=folder / "tx2")


@pytest.mark.parametrize("target", ["orin", "tx2"])
def test_without_torch_the_bundle_writes_predicts_table(made, drawn, tmp_path, target):
    workbench.predict(made.project, [drawn.photos], tmp_path / "ours.csv")
    done = on_device(
        getattr(made, target) / "predict.py", drawn.photos, "--out", tmp_path / "its.csv"
    )
    assert "Using ONNX Runtime. TensorRT is not installed" in done.stderr
    for ours, its in zip(rows(tmp_path / "ours.csv"), rows(tmp_path / "its.csv"), strict=True):
        assert (list(ours), ours["file"], ours["label"]) == (list(its), its["file"], its["label"])
        assert float(ours["confidence"]) == pytest.approx(float(its["confidence"]), abs=2e-3)


def test_the_manifest_and_the_heat_maps(made, drawn):
    manifest = Bundle(made.orin).manifest
    assert list(manifest["graphs"]) == ["fp32", "fp16", "int8"]
    assert manifest["classes"] == ["healthy", "mild", "moderate", "severe"]
    assert manifest["audit"]["accuracy"]["low"] < manifest["audit"]["accuracy"]["value"]
    assert "Accuracy: " in (made.orin / "MODEL_CARD.md").read_text()
    assert str(drawn.photos) not in json.dumps(manifest)
    assert [
        onnx.load(path / "model.onnx").opset_import[0].version for path in (made.orin, made.tx2)
    ] == [17, 13]
    pixels = np.full((3, 96, 96, 3), (60, 125, 50), np.float32)
    session = onnxruntime.InferenceSession(made.orin / "model.onnx")
    _, heat = session.run(None, {"pixels": pixels})
    assert heat.shape == (3, 4, 6, 6)
    assert heat.min() == 0 < heat.max()


def test_export_names_a_missing_operator_and_spares_other_files(made, tmp_path, monkeypatch):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(workbench.WorkbenchError, match="holds other files"):
        workbench.export(made.project, out=tmp_path)
    monkeypatch.setitem(
        targets.TARGETS, "jetson-tx2", replace(targets.TARGETS["jetson-tx2"], opset=17)
    )
    with pytest.raises(
        workbench.WorkbenchError, match=r"8\.2 on jetson-tx2 lacks the operator HardSwish"
    ):
        workbench.export(made.project, "jetson-tx2", tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def build_with_rtx(bundle, precision):
    trt = pytest.importorskip("tensorrt_rtx_bindings")

    def for_ampere(config):
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.SM86, 0)

    return tensorrt_backend.build(trt, bundle, precision, for_ampere)


def test_nvidias_parser_builds_every_graph(made):
    for folder in (made.orin, made.tx2):
        for precision in set(Bundle(folder).manifest["graphs"]) - (
            {"fp16"} if folder == made.tx2 else set()
        ):
            assert len(build_with_rtx(Bundle(folder), precision)) > 10**5


@pytest.mark.parametrize("opset", [13, 17])
def test_a_transformer_fits_both_operator_lists_and_builds_in_int8(tmp_path, opset):
    class Wrapped(BackboneNetwork):
        def forward(self, pixels):
            return super().forward(pixels.permute(0, 3, 1, 2))

    trunk = Trunk("vit_small_patch14_dinov2.lvd142m", (42, 28))
    trunk.body.blocks, trunk.depths, trunk.taps = trunk.body.blocks[:2], [0, 1], trunk.taps[:2]
    exported = graph.to_onnx(Wrapped(trunk, (64, 32)).eval(), (64, 32), opset, False)
    graph.check_operators(exported, targets.TARGETS["jetson-tx2" if opset == 13 else "jetson-orin"])
    pixels = np.random.default_rng(0).integers(0, 255, (4, 32, 64, 3))
    quantised = int8.quantised(exported, int8.calibrate(exported, pixels))
    assert "QuantizeLinear" in {node.op_type for node in quantised.graph.node}
    onnx.save(quantised, tmp_path / "int8.onnx")
    assert build_with_rtx(
        SimpleNamespace(graph=lambda _: str(tmp_path / "int8.onnx"), size=(64, 32)), "int8"
    )


@pytest.mark.parametrize("version", ["8.2.1", "10.3.0", "11.1.0"])
def test_each_tensorrt_api_builds_caches_checks_and_refuses(made, tmp_path, monkeypatch, version):
    bundle, cuda = Bundle(shutil.copytree(made.orin, tmp_path / "bundle")), FakeCuda()
    trt = fake_tensorrt(version, cuda)
    monkeypatch.setattr(engines, "accelerator", lambda: (trt, cuda))
    assert engines.build(bundle) == engines.build(bundle)
    assert trt.builds == [{"FP16"} if version == "8.2.1" else set()]
    trt.tamper = lambda probabilities: probabilities[:, ::-1]
    with pytest.raises(Refused, match="is off by"):
        engines.build(bundle, "fp32")
    trt.tamper = lambda probabilities: probabilities
    assert engines.best_backend(bundle)[1] == f"TensorRT {version}, fp16"


def test_the_references_catch_other_preprocessing(made, monkeypatch):
    bundle = Bundle(made.tx2)
    infer = onnx_backend.session(bundle.graph("fp32"))
    bundle.check(infer, "fp32")
    load = View.load
    monkeypatch.setattr(View, "load", lambda *arguments: load(*arguments)[..., ::-1])
    with pytest.raises(Refused):
        bundle.check(infer, "fp32")


def test_a_failed_update_keeps_the_old_bundle(made, tmp_path):
    home = tmp_path / "device"
    assert on_device(made.tx2 / "update.py", home).returncode == 0
    before = (home / "current").resolve()
    cut, wrong = (shutil.copytree(made.orin, tmp_path / name) for name in ("cut", "wrong"))
    (cut / "model.onnx").write_bytes(b"half")
    manifest = Bundle(wrong).manifest
    manifest["references"][-1]["fp32"].reverse()
    (wrong / "manifest.json").write_text(json.dumps(manifest))
    for bad, message in ((cut, "damaged"), (wrong, "stays in use")):
        assert message in on_device(bad / "update.py", home).stderr
        assert sorted(home.iterdir()) == [home / "current", before]
    assert on_device(made.orin / "update.py", home).returncode == 0
    assert checksum(home / "current" / "model.onnx") == checksum(made.orin / "model.onnx")


def test_the_camera_and_the_benchmark(made, drawn, tmp_path):
    names = [
        next(name for name, grade in drawn.truth.items() if grade == g)
        for g in ("healthy", "severe")
    ]
    film = cv2.VideoWriter(
        str(tmp_path / "film.avi"), cv2.VideoWriter_fourcc(*"FFV1"), 5, (320, 240)
    )
    for name in names:
        film.write(cv2.imread(str(drawn.photos / name)))
    film.release()
    on_device(
        made.tx2 / "predict.py", "--camera", tmp_path / "film.avi", "--out", tmp_path / "out.csv"
    )
    assert [row["label"] for row in rows(tmp_path / "out.csv")] == ["healthy", "severe"]
    timed = json.loads(on_device(made.tx2 / "benchmark.py", "--repeats", "1").stdout)
    assert timed["median_ms_per_photo_by_batch"].keys() == {"1", "12"}
    assert "TensorRT is not installed" in on_device(made.tx2 / "build_engine.py").stderr


def test_the_runtime_is_valid_on_python_3_6():
    command = [
        Path(sys.executable).with_name("vermin"),
        "-t=3.6-",
        "--eval-annotations",
        "--violations",
    ]
    assert subprocess.run([*command, ROOT / "exporters" / "runtime"]).returncode == 0


def test_fp16_leaves_all_but_the_backbone_in_full_precision():
    class Squares(torch.nn.Module):
        def forward(self, pixels):
            return (pixels * pixels * pixels).mean((1, 2)) / 255**3

    half = fp16.to_fp16(graph.to_onnx(Squares(), (8, 8), 17, False))
    assert precisions.probabilities(half, np.full((1, 8, 8, 3), 255)) == pytest.approx(1)
