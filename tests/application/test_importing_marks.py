"""Marks from points, boxes and masks, and the names that annotation tools give photos."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

import workbench
from tests.paper import load, paper_project
from workbench import WorkbenchError
from workbench.importers.boxes import read_boxes
from workbench.store.answers import Labels

A, B = "#day1/a.jpg", "#day1/b.jpg"


@pytest.fixture
def paper(tmp_path):
    return paper_project(tmp_path)


def test_points_are_logged_replaced_exported_backed_up_and_undone(paper, tmp_path):
    load(paper, "file;x;y\na.jpg;0,25;0,5\na.jpg;1;0\nb.jpg;10%;20%")
    first = {A: [(0.25, 0.5), (1, 0)], B: [(0.1, 0.2)]}
    assert (Labels(paper).marks, Labels(paper).answered, Labels(paper).spent) == (first, set(), 0)
    workbench.export_labels(paper, tmp_path / "marks.xlsx", marks=True)
    assert workbench.import_labels(paper, tmp_path / "marks.xlsx", rater="ana").imported == 0
    assert load(paper, "file,x,y\na.jpg,0.9,0.9").marked == 1
    assert Labels(paper).marks == first | {A: [(0.9, 0.9)]}
    restored = workbench.restore(workbench.backup(paper, tmp_path / "all.zip"), tmp_path / "again")
    workbench.undo_import(restored)
    assert Labels(restored).marks == first
    workbench.import_labels(paper, tmp_path / "marks.xlsx")
    assert Labels(paper).marks == first


def test_pixels_are_refused_and_a_place_in_the_field_is_no_mark(paper):
    with pytest.raises(WorkbenchError, match="row 2: x and y must be shares"):
        load(paper, "file,x,y\na.jpg,120,80")
    load(paper, "file,label,x,y\na.jpg,1,120,80")
    load(paper, "file,label,x,y\nb.jpg,2,0.5,0.5\nb.jpg,2,0.1,0.5")
    assert (Labels(paper).of, Labels(paper).marks) == ({A: 1, B: 2}, {B: [(0.5, 0.5), (0.1, 0.5)]})


def coco(*names):
    images = [{"id": n, "file_name": f, "width": 200, "height": 100} for n, f in enumerate(names)]
    boxes = [{"image_id": n, "bbox": [20 * n + 20, 20, 40, 40]} for n in range(len(names))]
    return json.dumps({"images": images, "annotations": boxes})


@pytest.mark.parametrize(
    "name",
    [
        "day1/a.jpg",
        "images/0a1b2c3d-a.jpg",
        r"images\3\0a1b2c3d__a.jpg",
        "../../uploads/3/0a1b2c3d-a.jpg",
        "a_jpg.rf.66aa6301c619a9cf13fa5a05a04c9150.jpg",
    ],
)
def test_coco_as_the_tools_export_it(paper, name):
    load(paper, coco(name), "boxes.json")
    assert Labels(paper).marks == {A: [(0.2, 0.4)]}


def test_other_folders_and_augmented_copies_are_not_used(paper, tmp_path):
    names = [
        "b.jpg",
        "images/day2/c.jpg",
        "20260504-c.jpg",
        "a_jpg.rf.66aa.jpg",
        "a_jpg.rf.77bb.jpg",
    ]
    (tmp_path / "boxes.json").write_text(coco(*names))
    boxes, (note,) = read_boxes(paper, tmp_path / "boxes.json")
    assert list(boxes) == [B]
    assert "day2/c.jpg" in note
    assert "without augmentation" in note


def test_label_studios_boxes_are_marks_and_no_grade(paper):
    box = {"type": "rectanglelabels", "value": {"x": 10, "y": 20, "width": 20, "height": 40}}
    tasks = [{"data": {"image": "a.jpg"}, "annotations": [{"result": [box]}]}]
    load(paper, json.dumps(tasks), "export.json")
    assert (Labels(paper).marks, Labels(paper).answered) == ({A: [(0.2, 0.4)]}, set())


@pytest.mark.parametrize(
    ("line", "described"),
    [
        ("0 .2 .4 .2 .4 .15 .3 2 0 0 0", ""),
        ("0 .2 .4 .2 .4 .15 .3 1", ""),
        ("0 .2 .4 .2 .4 .15 .3 .25 .5", "kpt_shape: [2, 2]"),
        ("0 .1 .2 .3 .2 .3 .6 .1 .6", ""),
        ("0 .1 .2 .3 .2 .3 .6 .2 .55 .1 .6", ""),
    ],
    ids=["pose", "one keypoint", "pose without visibility", "oriented", "outline"],
)
def test_yolos_kinds_of_line(paper, tmp_path, line, described):
    (tmp_path / "set/train/labels").mkdir(parents=True)
    (tmp_path / "set/train/labels/a_jpg.rf.66aa.txt").write_text(f"{line}\n" * 5)
    (tmp_path / "set" / ("data.yaml" if described else "other")).write_text(described)
    boxes, _ = read_boxes(paper, tmp_path / "set")
    assert boxes[A] == pytest.approx(np.array([[0.1, 0.2, 0.3, 0.6]] * 5))


def test_masks_give_points_inside_the_damage(paper, tmp_path):
    mask = Image.new("L", (200, 100), 1)
    ImageDraw.Draw(mask).ellipse((10, 10, 90, 90), outline=2, width=9)
    ImageDraw.Draw(mask).rectangle((150, 20, 160, 30), fill=2)
    (tmp_path / "masks").mkdir()
    mask.save(tmp_path / "masks" / "a_mask.png")
    Image.new("L", (200, 100)).save(tmp_path / "masks" / "b.png")
    with pytest.raises(WorkbenchError, match=r"values 1, 2; .* --mask-value"):
        workbench.import_labels(paper, tmp_path / "masks")
    assert workbench.import_labels(paper, tmp_path / "masks", mask_value=2).imported == 1
    ring, spot = Labels(paper).marks[A]
    x, y = int(ring[0] * 200), int(ring[1] * 100)
    assert (np.asarray(mask)[y - 2 : y + 3, x - 2 : x + 3] == 2).all()
    assert spot == (155.5 / 200, 25.5 / 100)


def test_a_mask_of_the_photo_on_its_side_is_refused(paper, tmp_path):
    for name, size in (("photos/day1/a.jpg", (200, 100)), ("masks/a.png", (100, 200))):
        (tmp_path / name).parent.mkdir(parents=True)
        Image.new("L", size, 255).save(tmp_path / name)
    with pytest.raises(WorkbenchError, match="not that of the upright photo"):
        workbench.import_labels(paper, tmp_path / "masks")
