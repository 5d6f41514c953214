import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

import workbench
from exporters.runtime import preprocess
from tests.helpers import by_name, label, real, rows, small_project
from workbench.labels.answers import Labels
from workbench.photos import inspection
from workbench.photos.catalogue import all_photos


@pytest.fixture
def leaf(drawn):
    return Image.open(drawn.photos / "leaf-0001.jpg").convert("RGB")


def test_every_format_gives_the_same_picture(tmp_path, leaf):
    expected = preprocess.model_input(leaf, 96, 64).astype(int)
    files = {f"a.{suffix}": leaf for suffix in ("JPG", "heic", "png", "tiff", "webp")}
    files |= {"cmyk.jpg": leaf.convert("CMYK"), "alpha.png": leaf.convert("RGBA")}
    for name, image in files.items():
        image.save(tmp_path / name)
    leaf.save(tmp_path / "phone.jpg", "MPO", save_all=True, append_images=[leaf.rotate(90)])
    leaf.save(tmp_path / "misnamed.jpg", "PNG")
    for path in tmp_path.iterdir():
        assert np.abs(inspection.inspect(path, (96, 64)).pixels - expected).mean() < 3, path


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
def test_exif_turns_each_format_upright_exactly_once(tmp_path, leaf, suffix):
    leaf.paste("red", (0, 0, 80, 80))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 8
    leaf.rotate(-90, expand=True).save(tmp_path / f"a.{suffix}", exif=exif)
    added = inspection.inspect(tmp_path / f"a.{suffix}", (96, 64)).pixels
    assert np.abs(added - preprocess.model_input(leaf, 96, 64).astype(int)).mean() < 3
    assert np.array_equal(added, preprocess.load(str(tmp_path / f"a.{suffix}"), (96, 64)))


def test_sixteen_bits_are_scaled_and_transparency_is_white():
    grey = Image.fromarray(np.full((8, 8), 128 * 257, np.uint16))
    assert (preprocess.model_input(grey, 8, 8) == 128).all()
    assert (preprocess.model_input(Image.new("RGBA", (8, 8)), 8, 8) == 255).all()


def test_real_orientations_and_a_phones_heic():
    first, *others = (
        preprocess.load(str(p), (96, 64)) for p in sorted(real("formats").glob("*.jpg"))
    )
    assert all(np.abs(other - first.astype(int)).mean() < 4 for other in others)
    with preprocess.open_photo(real("formats") / "iphone_13_pro_max.HEIC") as image:
        assert image.height > image.width
        assert preprocess.model_input(image, 96, 64).std() > 10


def test_bad_files_are_listed_and_the_rest_go_in(tmp_path, drawn, monkeypatch):
    folder = tmp_path / "photos" / "plot #1 100% 茶"
    folder.mkdir(parents=True)
    good = (drawn.photos / "leaf-0001.jpg").read_bytes()
    for name, content in {
        "good.jpg": good,
        "cut.jpg": good[:3000],
        "empty.png": b"",
        "._good.jpg": b"x",
        "raw.cr2": b"x",
    }.items():
        (folder / name).write_bytes(content)
    Image.new("1", (2000, 1000)).save(folder / "huge.png")
    (folder / "loop").symlink_to(folder.parent)
    monkeypatch.setattr(preprocess, "MAX_PIXELS", 10**6)
    added = workbench.add(small_project(tmp_path / "project"), [folder.parent])
    why = {path.rsplit("/", 1)[1]: reason for path, reason in added.unreadable.items()}
    assert added.added == 1
    assert why.keys() == {"cut.jpg", "empty.png", "huge.png", "raw.cr2"}
    assert "truncated" in why["cut.jpg"]
    assert "megapixels" in why["huge.png"]


def test_a_second_add_opens_no_file(project, drawn, monkeypatch):
    monkeypatch.delattr(inspection, "inspect")
    added = workbench.add(project, [drawn.photos])
    assert (added.added, added.photos) == (0, 200)


def test_a_geotagged_or_moved_photo_keeps_its_label(project, drawn, tmp_path):
    label(project, {"leaf-0001.jpg": "severe"})
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    tag, original = exif.tobytes(), (drawn.photos / "leaf-0001.jpg").read_bytes()
    segment = b"\xff\xe1" + (len(tag) + 2).to_bytes(2) + tag
    (tmp_path / "tagged.jpg").write_bytes(original[:2] + segment + original[2:] + b"trailer")
    assert workbench.add(project, [tmp_path / "tagged.jpg"]).added == 0
    assert Labels(project).of == {by_name(project)["tagged.jpg"].id: 3}


def test_blurred_and_dark_photos_are_flagged(project, leaf, tmp_path):
    (tmp_path / "new").mkdir()
    leaf.resize((12, 9)).resize(leaf.size).save(tmp_path / "new" / "blur.png")
    leaf.point(lambda value: value // 20).save(tmp_path / "new" / "dark.png")
    leaf.rotate(180).save(tmp_path / "new" / "fine.png")
    assert list(workbench.add(project, [tmp_path / "new"]).flagged.values()) in (
        ["blurred", "too dark"],
        ["too dark", "blurred"],
    )


def test_an_audit_group_that_merges_with_training_leaves_the_audit(project, drawn, tmp_path):
    workbench.pick(project, 5)
    photos = by_name(project)
    audit, train = (next(n for n, p in photos.items() if p.audit == role) for role in (1, 0))
    (tmp_path / "plants.csv").write_text(f"file,group\n{audit},P1\n{train},p1 \n")
    workbench.add(project, [drawn.photos], tmp_path / "plants.csv")
    after = by_name(project)
    assert after[audit].group_id == after[train].group_id
    assert {name for name in photos if photos[name].audit != after[name].audit} >= {audit}
    assert not any(after[name].audit for name in photos if not photos[name].audit)


@pytest.mark.parametrize("damage", ["delete", "overwrite"])
def test_the_cache_is_rebuilt_and_the_folder_can_move(trained, tmp_path, damage):
    before = workbench.evaluate(trained).confusion
    moved = trained.folder.rename(tmp_path / "moved")
    if damage == "delete":
        shutil.rmtree(moved / "cache")
    for path in moved.glob("cache/features/*"):
        path.write_bytes(path.read_bytes()[:40000] + b"\xff" * 100000)
    assert workbench.evaluate(workbench.Project(moved)).confusion == before


def test_no_strawberry_leaf_is_on_both_sides(tmp_path):
    data = real("strawberry")
    project = small_project(tmp_path, ["healthy", "leaf_scorch"])
    workbench.add(project, [data / "photos"], data / "labels.csv")
    photos = by_name(project)
    sides = [
        {r["group"] for r in rows(data / "labels.csv") if photos[r["file"]].audit == n}
        for n in (0, 1)
    ]
    assert all(sides)
    assert not sides[0] & sides[1]


def test_tea_takes_labels_from_folders_but_not_contradictory_ones(tmp_path):
    photos = real("tea") / "photos"
    project = small_project(tmp_path, sorted(p.name for p in photos.iterdir()), ordered=False)
    added = workbench.add(project, [photos], labels_from_folders=True)
    assert (added.added, added.labelled) == (882, 881)
    assert any("Identical photos with different labels" in note for note in added.notes)
    workbench.train(project)
    scored = workbench.evaluate(project)
    assert scored.accuracy.low > 0.5
    assert scored.photos >= sum(photo.audit for photo in all_photos(project)) - 1
