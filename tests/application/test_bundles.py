import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image

import workbench
from exporters import fp16, graph, int8, placing, precisions, targets
from exporters.runtime import camera, engines, onnx_backend, tensorrt_backend
from exporters.runtime.bundle import Bundle, Refused, checksum
from exporters.runtime.switching import is_current, make_current
from exporters.runtime.view import View
from tests.devices import STOCK, on_jetson, spoil
from tests.fake_tensorrt import FakeCuda, fake_tensorrt
from tests.helpers import ROOT, by_name, on_device, rows
from workbench.commands.demo.leaves import draw_set
from workbench.features.network import BackboneNetwork
from workbench.features.trunk import Trunk
from workbench.models.screening import refused
from workbench.models.storing import load_model
from workbench.store.bundles import recorded_bundles
from workbench.store.photos import all_photos


@pytest.fixture(scope="module")
def made(template, drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    project = workbench.Project(shutil.copytree(template, folder / "project"))
    workbench.import_labels(project, drawn.labels)
    workbench.train(project)
    workbench.export(project, "jetson-orin", folder / "orin", heat_maps=True)
    workbench.export(project, "jetson-tx2", folder / "tx2")
    new, _ = draw_set(folder / "new", 24, seed=5)
    flags = spoil(new / "leaf-0000.jpg", new)
    turned = Image.Exif()
    turned[0x0112] = 6
    large = Image.open(new / "leaf-0001.jpg").resize((1600, 1200))
    large.rotate(90, expand=True).save(new / "茶叶1.jpg", exif=turned)
    large.save(new / "large.png")
    (new / "notes.jpg").write_text("not a photo")
    done = workbench.predict(project, [new], folder / "ours.csv")
    return SimpleNamespace(
        project=project,
        orin=folder / "orin",
        tx2=folder / "tx2",
        new=new,
        flags=flags,
        done=done,
        ours=rows(folder / "ours.csv"),
    )


def test_spoilt_and_foreign_photos_are_refused_with_their_reason(made):
    found = {Path(row["file"]).name: row for row in made.ours if row["label"] == "cannot grade"}
    assert {name: row["flag"] for name, row in found.items()} == made.flags
    assert not any(row["confidence"] or row["p_healthy"] for row in found.values())
    assert (made.done.refused["too dark"], len(made.done.unreadable)) == (2, 1)


def test_added_photos_get_the_same_rows_from_the_cache_alone(made, tmp_path, monkeypatch):
    project = workbench.Project(shutil.copytree(made.project.folder, tmp_path / "project"))
    (project.folder / "models" / "screen-1.npy").unlink()  # It must not learn the spoilt ones.
    workbench.add(project, [made.new])
    photos = by_name(project)
    expected = {photos[name].id: flag for name, flag in made.flags.items()}
    assert refused(project, None, all_photos(project)) == expected
    monkeypatch.setattr("workbench.deployment.predicting.backend_for", None)
    workbench.predict(project, [row["file"] for row in made.ours], tmp_path / "cached.csv")
    assert_same(made.ours, rows(tmp_path / "cached.csv"), 0.02)
    model, leaf = load_model(project), photos["leaf-0002.jpg"]
    (counted,) = model.decide(list(model.probabilities(project, [leaf], exact=True).values()))
    assert [r["label"] for r in made.ours if "leaf-0002" in r["file"]] == [model.classes[counted]]


def test_predict_needs_no_torch_the_second_time(made, tmp_path):
    script = (
        "import sys, workbench as w; w.predict(w.Project(sys.argv[1]), sys.argv[2:3], sys.argv[3]);"
        "assert 'torch' not in sys.modules"
    )
    arguments = [made.project.folder, made.new, tmp_path / "again.csv"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert rows(tmp_path / "again.csv") == made.ours


def assert_same(ours, theirs, tolerance):
    """Only a borderline photo may get another grade."""
    borderline = 0
    for one, other in zip(ours, theirs, strict=True):
        assert (list(one), one["file"]) == (list(other), other["file"])
        if "cannot grade" in (one["label"], other["label"]):
            assert one == other
            continue
        borderline += one["label"] != other["label"]
        for column in (name for name in one if name.startswith("p_")):
            assert float(one[column]) == pytest.approx(float(other[column]), abs=tolerance)
    assert borderline <= tolerance * len(ours)


def test_without_torch_the_bundle_writes_predicts_table(made, tmp_path):
    done = on_device(made.orin / "predict.py", made.new, "--out", tmp_path / "its.csv")
    assert "Using ONNX Runtime. TensorRT is not installed" in done.stderr
    assert_same(made.ours, rows(tmp_path / "its.csv"), 2e-3)


@pytest.mark.parametrize("target", ["jetson-orin", "jetson-tx2", STOCK])
def test_on_a_real_jetpacks_python_it_updates_and_writes_the_same_table(made, tmp_path, target):
    bundle, home = made.orin if target == "jetson-orin" else made.tx2, tmp_path / "茶园"
    done = on_jetson(target, bundle / "update.py", home)
    assert f"{home}/current is now" in done.stdout, done.stderr
    done = on_jetson(target, home / "current/predict.py", made.new, "--out", tmp_path / "its.csv")
    assert ("TensorRT 8.2.1, fp16" if target == STOCK else "ONNX Runtime, fp32") in done.stderr
    assert "notes.jpg: not a photo" in done.stderr
    # Pillow 9 rounds a reduced photo differently, and the wheel of 5.1 has another JPEG decoder.
    assert_same(made.ours, rows(tmp_path / "its.csv"), 0.03 if target == "jetson-orin" else 0.15)


def test_the_bundle_replaces_only_its_own_unedited_table(made, tmp_path):
    def predict(out, *options):
        return on_device(made.tx2 / "predict.py", made.new / "black.jpg", "--out", out, *options)

    out = tmp_path / "grades.csv"
    assert [predict(out).returncode for _ in range(2)] == [0, 0]
    out.write_text(edited := out.read_text().replace("cannot grade", "severe"))
    assert "--force" in predict(out).stderr
    assert "a photo" in predict(made.new / "grey.jpg", "--force").stderr
    assert out.read_text() == edited
    assert predict(out, "--force").returncode == 0


def test_commands_replace_only_their_own_unedited_tables(made, tmp_path):
    photo = [made.new / "leaf-0003.jpg"]
    for number, write in enumerate(
        [partial(workbench.predict, made.project, photo), partial(workbench.damage, photo)]
    ):
        write(out := tmp_path / f"{number}.csv")
        write(out)
        out.write_text("file,label\na.jpg,mild\n")
        with pytest.raises(workbench.WorkbenchError, match="--force"):
            write(out)
        assert rows(out)[0]["label"] == "mild"
        write(out, force=True)


def test_the_manifest_and_the_heat_maps(made, drawn):
    manifest = Bundle(made.orin).manifest
    assert list(manifest["graphs"]) == ["fp32", "fp16", "int8"]
    assert manifest["classes"] == ["healthy", "mild", "moderate", "severe"]
    assert manifest["audit"]["accuracy"]["low"] < manifest["audit"]["accuracy"]["value"]
    assert "Accuracy: " in (made.orin / "MODEL_CARD.md").read_text()
    assert recorded_bundles(made.project)[:2] == [made.orin, made.tx2]
    assert Bundle(made.tx2).manifest["notes"][0].startswith("FP16 gives the FP32 label")
    assert str(drawn.photos) not in json.dumps(manifest)
    assert [
        onnx.load(path / "model.onnx").opset_import[0].version for path in (made.orin, made.tx2)
    ] == [17, 13]
    pixels = np.full((3, 96, 96, 3), (60, 125, 50), np.float32)
    session = onnxruntime.InferenceSession(made.orin / "model.onnx")
    _, heat, _ = session.run(None, {"pixels": pixels})
    assert heat.shape == (3, 4, 12, 12)
    assert 0 <= heat.min() < heat.max() <= 1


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


def test_a_new_bundle_spares_what_the_user_put_in_the_old_one(made, tmp_path):
    old = shutil.copytree(made.orin, tmp_path / "old")
    (old / "grades.csv").write_text("mine")
    (old / "requirements.txt").write_text("mine")
    new = shutil.copytree(made.tx2, tmp_path / "new")
    with pytest.raises(targets.ExportError, match=r"requirements\.txt was edited"):
        placing.place(new, old, force=False)
    Bundle(old).verify(["model.onnx"])
    placing.place(new, old, force=True)
    Bundle(old).verify()
    assert (old / "grades.csv").read_text() == "mine"
    assert not (old / "model.int8.onnx").exists()
    assert placing.holds_only_a_bundle(made.orin) > placing.holds_only_a_bundle(old)
    for own in (made.project.folder, made.project.folder / "models"):
        with pytest.raises(workbench.WorkbenchError, match="own f"):
            workbench.export(made.project, out=own, force=True)


def test_current_is_a_copy_where_links_cannot_be_made(made, tmp_path, monkeypatch):
    def forbidden(*arguments, **options):
        raise OSError("A required privilege is not held by the client")

    current = str(tmp_path / "current")
    first, second = (str(shutil.copytree(b, tmp_path / b.name)) for b in (made.orin, made.tx2))
    make_current(current, first)
    monkeypatch.setattr("os.symlink", forbidden)
    for now, before in ((second, first), (first, second)):
        make_current(current, now)
        assert (is_current(current, now), is_current(current, before)) == (True, False)
        Bundle(current).verify()
    assert len(list(tmp_path.iterdir())) == 3


def build_with_rtx(content, precision, size):
    trt = pytest.importorskip("tensorrt_rtx_bindings")

    def for_ampere(config):
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.SM86, 0)

    return tensorrt_backend.build(trt, content, precision, (12, size[1], size[0], 3), for_ampere)


def test_nvidias_parser_builds_every_graph(made):
    orin, tx2 = Bundle(made.orin), Bundle(made.tx2)
    for bundle, precision in [(tx2, "fp32"), *((orin, name) for name in orin.manifest["graphs"])]:
        assert len(build_with_rtx(bundle.graph(precision), precision, bundle.size)) > 10**5


@pytest.mark.parametrize("opset", [13, 17])
def test_a_transformer_fits_both_operator_lists_and_builds_in_int8(tmp_path, opset):
    class Wrapped(BackboneNetwork):
        def forward(self, pixels):
            features = super().forward(pixels.permute(0, 3, 1, 2))
            return features.softmax(1), features

    trunk = Trunk("vit_small_patch14_dinov2.lvd142m", (42, 28))
    trunk.body.blocks, trunk.depths, trunk.taps = trunk.body.blocks[:2], [0, 1], trunk.taps[:2]
    exported = graph.to_onnx(Wrapped(trunk, (64, 32)).eval(), (64, 32), opset, False)
    graph.check_operators(exported, targets.TARGETS["jetson-tx2" if opset == 13 else "jetson-orin"])
    pixels = np.random.default_rng(0).integers(0, 255, (4, 32, 64, 3))
    quantised = int8.quantised(exported, int8.calibrate(exported, pixels))
    assert "QuantizeLinear" in {node.op_type for node in quantised.graph.node}
    assert build_with_rtx(quantised.SerializeToString(), "int8", (64, 32))


@pytest.mark.parametrize("version", ["8.2.1", "10.3.0", "11.1.0"])
def test_each_tensorrt_api_builds_caches_checks_and_refuses(made, tmp_path, monkeypatch, version):
    bundle, cuda = Bundle(shutil.copytree(made.orin, tmp_path / "bundle")), FakeCuda()
    trt = fake_tensorrt(version, cuda)
    monkeypatch.setattr(engines, "accelerator", lambda: (trt, cuda))
    assert engines.build(bundle) == engines.build(bundle)
    (built,) = trt.builds
    assert ("FP16" in built.flags) == (version == "8.2.1")
    trt.tamper = lambda name, output: output[:, ::-1] if name == "probabilities" else output
    with pytest.raises(Refused, match="is off by"):
        engines.build(bundle, "fp32")
    trt.tamper = lambda name, output: 3 * output if name == "features" else output
    with pytest.raises(Refused, match="is off by"):
        engines.build(bundle, "fp32")
    trt.tamper = lambda name, output: output
    assert engines.best_pipeline(bundle)[1] == f"TensorRT {version}, fp16"


@pytest.mark.parametrize(("version", "precision"), [("8.2.1", "fp16"), ("10.3.0", "int8")])
def test_where_tensorrt_chooses_only_the_backbone_may_be_fp16(made, version, precision):
    trt, bundle = fake_tensorrt(version, FakeCuda()), Bundle(made.orin)
    content = bundle.graph("int8" if precision == "int8" else "fp32")
    tensorrt_backend.build(trt, content, precision, (12, 96, 96, 3))
    (built,) = trt.builds
    assert built.flags == {"FP16", precision.upper(), "PREFER_PRECISION_CONSTRAINTS"}
    free = [layer.name for layer in built.layers if layer.precision is None]
    assert not any(name.endswith("Softmax") for name in free)
    assert sum(name.endswith("/Conv") for name in free) > 30


def test_the_references_catch_other_preprocessing(made, monkeypatch):
    bundle = Bundle(made.tx2)
    infer = onnx_backend.backend(bundle.graph("fp32"))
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
    newer = shutil.copytree(made.orin, tmp_path / "newer")
    (newer / "manifest.json").write_text(json.dumps(Bundle(newer).manifest | {"format": 99}))
    for bad, message in ((cut, "damaged"), (wrong, "stays in use"), (newer, "has format 99")):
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


def test_a_csi_camera_goes_through_argus(tmp_path, monkeypatch):
    for number, name in enumerate(["HD Webcam", "vi-output, imx219 9-0010"]):
        (tmp_path / f"video{number}").mkdir()
        (tmp_path / f"video{number}" / "name").write_text(name)
    monkeypatch.setattr(camera, "VIDEO_DEVICES", str(tmp_path))
    assert (camera.capture_source("0"), camera.capture_source("a.avi")) == (0, "a.avi")
    assert camera.capture_source("1").startswith("nvarguscamerasrc sensor-id=0 !")
    with pytest.raises(Refused, match="needs GStreamer"):  # Wheels of OpenCV have none.
        next(camera.frames("csi:0"))
    with pytest.raises(Refused, match="cannot be opened"):
        next(camera.frames(str(tmp_path / "missing.avi")))


def test_the_runtime_is_valid_on_python_3_6():
    """Including the lines that need a real device."""
    vermin = Path(sys.executable).with_name("vermin")
    options = ["-t=3.6-", "--eval-annotations", "--violations"]
    assert subprocess.run([vermin, *options, ROOT / "exporters" / "runtime"]).returncode == 0


def test_fp16_leaves_all_but_the_backbone_in_full_precision():
    class Squares(torch.nn.Module):
        def forward(self, pixels):
            return (pixels * pixels * pixels).mean((1, 2)) / 255**3, pixels.mean((1, 2))

    half = fp16.to_fp16(graph.to_onnx(Squares(), (8, 8), 17, False))
    assert precisions.outputs(half, np.full((1, 8, 8, 3), 255))[0] == pytest.approx(1)
