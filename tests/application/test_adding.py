"""Tables for `add`, and photos that are copied, moved or saved again."""

import shutil

import pytest
from PIL import ExifTags, Image

import workbench
from tests.helpers import by_name, label, rows, small_project
from workbench import WorkbenchError
from workbench.commands.new_photos import add_new_photos
from workbench.features.spec import input_size
from workbench.store.answers import Labels
from workbench.store.columns import photo_columns
from workbench.store.photos import all_photos
from workbench.store.splits import expose


@pytest.fixture
def empty(tmp_path):
    return small_project(tmp_path / "empty")


@pytest.fixture
def shoot(drawn, tmp_path):
    """Copies drawn leaves, by their number, to the given paths."""

    def copy(**folders):
        for folder, numbers in folders.items():
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            for count, number in enumerate(numbers, 1):
                source = drawn.photos / f"leaf-{number:04}.jpg"
                shutil.copy(source, tmp_path / folder / f"IMG_{count}.jpg")
        return [tmp_path / folder for folder in folders]

    return copy


def table(project, header, lines, name="plants.csv"):
    path = project.folder.parent / name
    path.write_text("\n".join([header, *lines]))
    return path


def by_path(project, field):
    found = {path: photo for photo in all_photos(project) for path in photo.paths}
    return {"/".join(path.split("/")[-2:])[:-4]: field(photo) for path, photo in found.items()}


def leaves(cells):
    return [f"leaf-{n:04}.jpg,{cells(n)}" for n in range(200)]


def test_a_table_means_the_folder_that_it_is_added_with(empty, shoot):
    may, monday = shoot(may=[1, 2, 3], monday=[4, 5])
    workbench.add(
        empty, [may], table(empty, "file,Plant No.", ["IMG_1,1200", "IMG_3,3"], "may.csv")
    )
    mondays = table(empty, "file,plant", ["IMG_1,7", "IMG_2,1200.0", "IMG_3,9"], "monday.csv")
    added = workbench.add(empty, [monday], mondays)
    assert by_path(empty, lambda photo: photo.plant) == {
        "may/IMG_1": "1200",
        "may/IMG_2": None,
        "may/IMG_3": "3",
        "monday/IMG_1": "7",
        "monday/IMG_2": "1200",
    }
    assert "'IMG_3' is not a photo" in "".join(added.notes)


@pytest.mark.parametrize(
    ("header", "line", "message"),
    [
        ("file,plant", "day2/IMG_1.jpg,1", "No row"),
        ("file,Group,Plant", "IMG_1.jpg,control,1", "`Group` or `Plant`"),
        ("file,date", "IMG_1.jpg,04/05/2026", "order of day, month and year"),
        ("Bild,Plant", "IMG_1.jpg,1", "--file-column"),
    ],
)
def test_a_table_that_cannot_be_used_adds_nothing(empty, shoot, header, line, message):
    before = list(empty.db.iterdump())
    with pytest.raises(WorkbenchError, match=message):
        workbench.add(empty, shoot(day1=[1]), table(empty, header, [line]))
    assert list(empty.db.iterdump()) == before


def test_a_column_that_would_merge_the_groups_is_stopped(project):
    before = all_photos(project)
    with pytest.raises(WorkbenchError, match="200 photos into 2 groups"):
        workbench.add(project, [], table(project, "file,Group", leaves(lambda n: n % 2)))
    within = table(project, "file,Plot,Plant", leaves(lambda n: f"{n // 20},{n % 20 // 2}"))
    with pytest.raises(WorkbenchError, match='--group-column "Plot,Plant"'):
        workbench.add(project, [], within)
    assert all_photos(project) == before
    workbench.add(project, [], within, columns={"group": "Plot,Plant"})
    assert len({photo.plant for photo in all_photos(project)}) == 100


def test_a_corrected_table_brings_the_audit_back_without_what_was_learnt_from(project):
    right = table(project, "file,plant", leaves(lambda n: n // 2), "right.csv")
    workbench.add(project, [], right)
    before = all_photos(project)
    learnt = next(photo for photo in before if photo.audit)
    workbench.pick(project, 5, "random")
    wrong = table(project, "file,plant", leaves(lambda n: "tea"))
    assert workbench.add(project, [], wrong, columns={"group": "plant"}).groups == 1
    expose(project, [learnt.id])
    assert not any(photo.audit for photo in all_photos(project))
    workbench.add(project, [], right)
    after = all_photos(project)
    assert [photo.group_id for photo in after] == [photo.group_id for photo in before]
    assert [bool(photo.audit) for photo in after] == [
        bool(photo.audit) and photo.group_id != learnt.group_id for photo in before
    ]


def test_the_users_columns_and_a_plot_map_are_kept(project):
    lines = leaves(lambda n: f"{n // 50 + 1},P{n % 50},leaf {n % 2}")
    photos = table(project, "Photo,Plot,Plant,Leaf position", lines)
    plots = ["01,A,control", "2.0,A,Oil 2%", "3,B,control"]
    plot_map = table(project, "Trial 7\nplot,Block,Treatment", plots, "map.csv")
    added = workbench.add(project, [], [plot_map, photos], columns={"group": "Plot,Plant"})
    assert "to 150 photos. It has no row for the other 50:\n  4" in added.notes[-1]
    key = by_name(project)["leaf-0051.jpg"].id
    assert photo_columns(project)[key] == {
        "Plot": "2",
        "plant": "2 / p1",
        "Leaf position": "leaf 1",
        "Block": "A",
        "Treatment": "Oil 2%",
    }
    with pytest.raises(WorkbenchError, match="rows 2 and 3"):
        workbench.add(project, [], table(project, "Plot,Dose", ["1,5", "1,10"], "doses.csv"))
    table(project, "Plot,Treatment", ["2,Soap"], "map.csv")
    list(add_new_photos(project))
    assert photo_columns(project)[key]["Treatment"] == "Soap"


def test_passes_give_later_photos_their_field_score_and_name_unused_rows(empty, shoot):
    (day,) = shoot(day=[1])
    lines = [f"IMG_{n}.jpg,P{n},2026-05-20" for n in (1, 2, 3)]
    workbench.add(empty, [day], table(empty, "file,plant,date", lines))
    scores = table(empty, "plant,date,score", ["P1,46162,mild", "P2,46162,severe"], "field.csv")
    workbench.import_labels(empty, scores, field=True, skip_unmatched=True)
    shoot(day=[1, 2])
    said = "\n".join(add_new_photos(empty))
    assert "'IMG_3.jpg' is not a photo" in said
    assert by_path(empty, lambda p: Labels(empty).of.get(p.id)) == {"day/IMG_1": 1, "day/IMG_2": 3}
    table(empty, "file,plant,date", ["IMG_1.jpg,P9,2026-05-20", "IMG_2.jpg,P1,2026-05-20"])
    list(add_new_photos(empty))
    assert list(Labels(empty).of.items()) == [(by_name(empty)["IMG_2.jpg"].id, 1)]
    workbench.undo_import(empty)
    assert not Labels(empty).of


def test_removing_a_copy_leaves_the_original(project, drawn, shoot):
    (copy,) = shoot(copy=[1, 2])
    workbench.add(project, [copy])
    assert workbench.remove(project, [copy]) == 0
    assert "IMG_1.jpg" not in by_name(project)
    assert workbench.remove(project, [drawn.photos / "leaf-0001.jpg"]) == 1
    assert workbench.remove(project, [copy], undo=True) == 1


def test_a_photo_saved_again_keeps_its_label_and_another_picture_does_not(empty, shoot, tmp_path):
    (day,) = shoot(day=[1, 2])
    workbench.add(empty, [day])
    label(empty, {"IMG_1.jpg": "mild", "IMG_2.jpg": "severe"})
    before = Labels(empty).of
    shoot(day=[1, 3])
    Image.open(day / "IMG_1.jpg").resize((240, 180)).save(day / "IMG_1.jpg", quality=60)
    added = workbench.add(empty, [day])
    assert (added.added, added.photos) == (1, 2)
    assert f"{day / 'IMG_2.jpg'}, which had a label" in added.notes[0]
    workbench.export_labels(empty, tmp_path / "out.csv")
    assert [(r["file"], r["label"]) for r in rows(tmp_path / "out.csv")] == [
        (str(day / "IMG_1.jpg"), "mild")
    ]
    (day / "IMG_1.jpg").rename(day / "renamed.jpg")
    workbench.add(empty, [day, *shoot(originals=[2])])
    assert Labels(empty).of == before
    assert len(all_photos(empty)) == 3


def test_a_panorama_does_not_fix_the_shape(empty, drawn, shoot, tmp_path):
    Image.open(drawn.photos / "leaf-0009.jpg").resize((1200, 200)).save(tmp_path / "wide.jpg")
    workbench.add(empty, [tmp_path / "wide.jpg"])
    assert input_size(empty, 320) == (544, 192)
    workbench.add(empty, shoot(day=[1, 2, 3]))
    assert input_size(empty, 320) == (384, 288)
    assert len(workbench.similar(empty, by_name(empty)["wide.jpg"].id)) == 3


def test_folder_labels_stop_at_the_folder_added_and_follow_a_move(empty, shoot, tmp_path):
    mild, _ = shoot(**{"severe/photos/mild": [1], "severe/photos/unsorted": [2]})
    workbench.add(empty, [mild.parent], labels_from_folders=True)
    assert list(Labels(empty).of.values()) == [1]
    mild.rename(mild.with_name("severe"))
    assert "Folders overruled 1 label." in list(add_new_photos(empty))
    assert list(Labels(empty).of.values()) == [3]


def test_the_camera_and_a_bare_date_come_from_exif(empty, drawn, tmp_path):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Canon", ExifTags.Base.Model: "Canon EOS R\0"})
    exif[ExifTags.Base.DateTime] = "2026:05:04 10:00:00"
    Image.open(drawn.photos / "leaf-0001.jpg").save(tmp_path / "a.jpg", exif=exif)
    workbench.add(empty, [tmp_path / "a.jpg"])
    assert list(photo_columns(empty).values()) == [{"date": "2026-05-04", "camera": "Canon EOS R"}]


def test_a_photo_from_before_format_3_is_read_once_more_for_its_thumbnail(empty, shoot):
    (day,) = shoot(day=[1])
    workbench.add(empty, [day])
    empty.db.execute("UPDATE photos SET thumbnail = NULL")
    workbench.add(empty, [day])
    Image.open(day / "IMG_1.jpg").convert("RGB").save(day / "IMG_1.jpg", quality=60)
    assert workbench.add(empty, [day]).added == 0
