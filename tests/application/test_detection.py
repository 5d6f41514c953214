import json
import shutil

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import workbench
from exporters.detector import for_target
from exporters.runtime import corrections
from exporters.runtime.bundle import Bundle, checksum
from exporters.runtime.detection import Detector
from exporters.runtime.view import View
from exporters.targets import TARGETS, ExportError
from tests.devices import STOCK, on_jetson
from tests.helpers import by_name, configure, on_device, real, rows, small_project
from workbench.commands.demo.leaves import draw_leaf
from workbench.importers.boxes import read_boxes
from workbench.support.regions import damaged_share
from workbench.training.detector.scoring import Matches


def test_clahe_agrees_with_opencv(drawn):
    grey = np.asarray(Image.open(drawn.photos / "leaf-0001.jpg").convert("L"))
    ours = corrections.clahe(np.dstack([grey] * 3))[..., 0].astype(int)
    assert (
        np.abs(ours - cv2.createCLAHE(2.0, (8, 8)).apply(grey)).mean()
        < 3
        < np.abs(ours - grey).mean()
    )


def test_corrections_undo_a_cast_and_a_shadow(drawn):
    pixels = np.asarray(Image.open(drawn.photos / "leaf-0001.jpg"))
    means = corrections.grey_world((pixels * [0.6, 0.8, 1]).astype(np.uint8)).mean(axis=(0, 1))
    assert np.ptp(means) < 1
    shaded = np.broadcast_to(np.linspace(80, 200, 320).astype(np.uint8)[:, None], pixels.shape)
    assert corrections.even_illumination(np.ascontiguousarray(shaded)).std() < shaded.std() / 3


@given(st.integers(1, 60), st.integers(1, 60), st.integers(0, 255), st.booleans())
def test_any_photo_passes_through_every_step(width, height, level, noisy):
    pixels = (
        np.random.default_rng(level).integers(0, 1 + noisy * level, (height, width, 3))
        + 255
        - level
    )
    view = View((32, 32), [*corrections.CORRECTIONS, "leaf-crop"])
    assert view.of(Image.fromarray(pixels.astype(np.uint8))).shape == (32, 32, 3)


def test_the_leaf_crop_fills_the_view_and_takes_the_mask_along():
    image, mask = Image.new("RGB", (300, 400), "white"), Image.new("L", (300, 400))
    image.paste("green", (30, 200, 130, 380))
    mask.paste(1, (30, 200, 130, 380))
    pixels, regions = View((64, 48), ["leaf-crop"]).with_mask(image, mask)
    assert regions.mean() > 0.7
    assert np.mean((pixels[..., 0] < 128) == regions) > 0.95


def test_damaged_area_follows_the_masks(tmp_path):
    data = real("coffee-regions")
    files = sorted((data / "photos").iterdir())[::10]
    workbench.damage(files, tmp_path / "out.csv")
    found = np.array([float(row["damaged_percent"]) for row in rows(tmp_path / "out.csv")])
    drawn = [
        100 * damaged_share(np.asarray(Image.open(data / "masks" / f"{f.stem}.png"))) for f in files
    ]
    assert np.abs(found - drawn).mean() < np.abs(drawn - np.median(drawn)).mean() / 2


def test_map_equals_cocos_own():
    rng = np.random.default_rng(0)
    truth = [np.c_[c := rng.uniform(0, 80, (n % 4, 2)), c + 20] for n in range(30)]
    found = [
        np.c_[np.tile(t, (2, 1)) + rng.normal(0, 2.5, (2 * len(t), 4)), rng.random(2 * len(t))]
        for t in truth
    ]
    found = [boxes[np.argsort(-boxes[:, 4])] for boxes in found]

    def annotations(photos):
        boxes = [(n, box) for n, part in enumerate(photos) for box in part.tolist()]
        return [
            {"id": at, "image_id": n, "category_id": 1, "iscrowd": 0, "area": 400, "score": b[-1]}
            | {"bbox": [*b[:2], b[2] - b[0], b[3] - b[1]]}
            for at, (n, b) in enumerate(boxes, 1)
        ]

    coco = COCO()
    coco.dataset = {"info": {}, "images": [{"id": n} for n in range(30)], "categories": [{"id": 1}]}
    coco.dataset["annotations"] = annotations(truth)
    coco.createIndex()
    judge = COCOeval(coco, coco.loadRes(annotations(found)), "bbox")
    judge.evaluate(), judge.accumulate(), judge.summarize()
    at_50, overall = Matches.of(found, truth).mean_average_precision(np.arange(30))
    assert [overall.value, at_50.value] == pytest.approx(judge.stats[:2], abs=1e-6)


def test_the_three_formats_give_the_same_boxes(project, tmp_path):
    result = {"type": "rectanglelabels", "original_width": 320, "original_height": 240}
    turned = result | {"value": {"x": 40, "y": 25, "width": 37.5, "height": 40, "rotation": 90}}
    tasks = [
        {"data": {"image": f"/data/upload/1/0a1b2c3d-leaf-000{n}.jpg"}, "annotations": answers}
        for n, answers in enumerate([[{"result": [turned]}], [{"result": []}], []])
    ]
    images = [
        {"id": n, "file_name": f"leaf-000{n}.jpg", "width": 320, "height": 240} for n in (0, 1)
    ]
    coco = {"images": images, "annotations": [{"image_id": 0, "bbox": [32, 60, 96, 120]}]}
    (tmp_path / "yolo").mkdir()
    files = {
        "ls.json": json.dumps(tasks),
        "coco.json": json.dumps(coco),
        "yolo/classes.txt": "mite",
    }
    files |= {"yolo/leaf-0000.txt": "0 0.25 0.5 0.3 0.5\r\n\r\n", "yolo/0a1b2c3d-leaf-0001.TXT": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8-sig")
    first, second = (by_name(project)[f"leaf-000{n}.jpg"].id for n in (0, 1))
    for name in ("ls.json", "coco.json", "yolo"):
        boxes, notes = read_boxes(project, tmp_path / name)
        assert (set(boxes), len(boxes[second]), notes) == ({first, second}, 0, [])
        assert boxes[first] == pytest.approx(np.array([[0.1, 0.25, 0.4, 0.75]]))
    for line, message in (
        ("0 80 120 96 120", "outside the photo"),
        ("0 0,25 0,5 0,3 0,5", "must be like"),
    ):
        (tmp_path / "yolo/leaf-0000.txt").write_text(line)
        with pytest.raises(workbench.WorkbenchError, match=message):
            read_boxes(project, tmp_path / "yolo")


def yolo(*outputs, opset=13, **metadata):
    names = [f"y{number}" for number in range(len(outputs))]
    declared = ", ".join(
        f"float{list(o[None].shape)} {n}" for n, o in zip(names, outputs, strict=True)
    )
    body = " ".join(f"{name} = Identity({name}_value)" for name in names)
    graph = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}]> '
        f"g (float[n,3,64,64] x) => ({declared}) {{{body}}}"
    )
    for name, output in zip(names, outputs, strict=True):
        value = onnx.numpy_helper.from_array(output[None].astype(np.float32), f"{name}_value")
        graph.graph.initializer.append(value)
    onnx.helper.set_model_props(graph, metadata)
    return graph.SerializeToString()


def yolo_layouts():
    by_row, rng = np.zeros((1200, 7)), np.random.default_rng(0)
    by_row[:2] = [[16, 16, 16, 8, 1, 0, 0.9], [17, 16, 16, 8, 1, 0.8, 0]]
    by_column, corners = np.delete(by_row, 4, axis=1).T, np.array([[8, 12, 24, 20, 0.9, 1]])
    masks, prototypes = rng.normal(size=(32, 1200)), np.zeros((32, 16, 16))
    turned = np.r_[by_column[[0, 1, 3, 2, 4, 5]], np.full((1, 1200), np.pi / 2)]
    return {
        "by column": ([by_column], {}),
        "by row": ([by_row], {}),
        "corners": ([corners], {}),
        "masks by column": ([np.r_[by_column, masks], prototypes], {}),
        "masks by row": ([np.c_[by_row, masks.T], prototypes], {}),
        "masks after corners": ([np.c_[corners, masks.T[:1]], prototypes], {}),
        "oriented": ([turned], {"task": "obb"}),
        "oriented, chosen": ([np.array([[16, 16, 8, 16, 0.9, 1, np.pi / 2]])], {"task": "obb"}),
        "key points": ([np.r_[by_column, 60 * masks[:6]]], {"kpt_shape": "[2, 3]"}),
    }


@pytest.mark.parametrize("layout", yolo_layouts())
def test_each_yolo_layout_is_read_and_overlaps_are_dropped(layout):
    outputs, metadata = yolo_layouts()[layout]
    found = Detector(yolo(*outputs, **metadata), 0.25)(Image.new("RGB", (200, 100)))
    assert found == pytest.approx(np.array([[0.125, 0.375, 0.375, 0.625, 0.9]]))


@pytest.mark.parametrize("last", [0.6, 40, -2])
def test_other_values_are_never_taken_for_scores(last):
    output = np.r_[np.full((4, 1200), 16), np.zeros((2, 1200)), np.full((1, 1200), last)]
    with pytest.raises(ValueError, match="not class scores"):
        Detector(yolo(output), 0.25)(Image.new("RGB", (200, 100)))


def test_a_detector_is_fitted_to_the_target_or_refused():
    (output,), _ = yolo_layouts()["corners"]
    content, described = for_target(yolo(output), TARGETS["jetson-tx2"])
    graph = onnx.load_from_string(content)
    assert (graph.ir_version, described["size"]) == (7, [64, 64])
    assert graph.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 1
    with pytest.raises(ExportError, match="opset 17, and jetson-tx2 reads up to 13"):
        for_target(yolo(output, opset=17), TARGETS["jetson-tx2"])


def test_find_then_grade_from_boxes_to_a_bundle(tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.training.detector.training.LEAST_PHOTOS_SEEN", 640)
    monkeypatch.setattr("workbench.training.detector.training.EPOCHS", 1)
    rng, truth = np.random.default_rng(0), {}
    for number in range(90):
        name, image = ["healthy", "red", "blue"][number % 3], draw_leaf(0, rng)
        image = image.rotate(90, expand=True) if number % 2 else image
        x, y = rng.uniform(0.2, 0.8, 2)
        folder = tmp_path / "photos" / name
        folder.mkdir(parents=True, exist_ok=True)
        if name != "healthy":
            ImageDraw.Draw(image).circle((x * image.width, y * image.height), 25, name)
        image.save(folder / f"{number}.jpg")
        box = f"0 {x} {y} {50 / image.width} {50 / image.height}"
        (folder / f"{number}.txt").write_text(box * (name != "healthy"))
        truth[str(folder / f"{number}.jpg")] = name, x, y
    project = small_project(tmp_path / "project", ["healthy", "red", "blue"], ordered=False)
    workbench.add(project, [tmp_path / "photos"], labels_from_folders=True)
    found = workbench.set_detector(project, tmp_path / "photos", size=96)
    assert found.map_50.value > 0.9
    assert found.trained_on <= 0.82 * (90 - workbench.status(project).audit_photos)
    workbench.detect(project, [tmp_path / "photos"], tmp_path / "boxes.csv")
    for row in (row for row in rows(tmp_path / "boxes.csv") if row["found"] == "box"):
        _, x, y = truth[row["file"]]
        assert float(row["left"]) < x < float(row["right"])
        assert float(row["top"]) < y < float(row["bottom"])

    project = configure(project, features={"preprocess": ["detector", "clahe"]})
    workbench.train(project)
    workbench.predict(project, [tmp_path / "photos"], tmp_path / "ours.csv")
    bundle = workbench.export(project, "jetson-tx2", tmp_path / "bundle").folder
    on_device(f"{bundle}/predict.py", tmp_path / "photos", "--out", tmp_path / "its.csv")
    ours, its = (
        {r["file"]: r["label"] for r in rows(tmp_path / f)} for f in ("ours.csv", "its.csv")
    )
    assert ours == its
    assert (
        np.mean([ours[f] == t[0].replace("healthy", "nothing here") for f, t in truth.items()])
        > 0.9
    )
    some = sorted(truth)[::15]
    on_jetson(STOCK, f"{bundle}/build_engine.py")
    done = on_jetson(STOCK, f"{bundle}/predict.py", *some, "--out", tmp_path / "its.csv")
    assert "with TensorRT" in done.stderr
    assert [row["label"] for row in rows(tmp_path / "its.csv")] == [ours[file] for file in some]

    broken = shutil.copytree(bundle, tmp_path / "broken")
    (broken / "detector.onnx").write_bytes(yolo(np.zeros((5, 9)), opset=19))
    manifest = Bundle(broken).manifest
    manifest["checksums"]["detector.onnx"] = checksum(broken / "detector.onnx")
    (broken / "manifest.json").write_text(json.dumps(manifest))
    done = on_jetson("jetson-tx2", broken / "update.py", tmp_path / "device")
    assert "stays in use" in done.stderr
    assert not list((tmp_path / "device").iterdir())

    with pytest.raises(workbench.WorkbenchError, match="cannot be used as a detector"):
        workbench.set_detector(project, onnx=f"{bundle}/model.onnx")
    assert (
        workbench.set_detector(project, tmp_path / "photos", f"{bundle}/detector.onnx").scored_on
        == 90
    )
