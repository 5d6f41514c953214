import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

import workbench
from exporters.runtime import preprocess
from exporters.runtime.view import View
from tests.helpers import TWO_PROCESSES, by_name, label, real, rows, small_project
from workbench.features import lookup, registering
from workbench.features.cache import BranchCache
from workbench.features.embedding import features_of
from workbench.features.spec import stock_encoder
from workbench.importers import inspection
from workbench.models.heat import heat_maps
from workbench.models.storing import load_model
from workbench.store.answers import Labels
from workbench.store.photos import all_photos, photo_sample
from workbench.store.splits import FIRST, training_set


@pytest.fixture
def leaf(drawn):
    return Image.open(drawn.photos / "leaf-0001.jpg").convert("RGB")


def test_every_format_gives_the_same_picture(tmp_path, leaf):
    expected = View((96, 64)).of(leaf).astype(int)
    files = {f"a.{suffix}": leaf for suffix in ("JPG", "heic", "png", "tiff", "webp")}
    files |= {"cmyk.jpg": leaf.convert("CMYK"), "alpha.png": leaf.convert("RGBA")}
    for name, image in files.items():
        image.save(tmp_path / name)
    leaf.save(tmp_path / "phone.jpg", "MPO", save_all=True, append_images=[leaf.rotate(90)])
    leaf.save(tmp_path / "misnamed.jpg", "PNG")
    for path in tmp_path.iterdir():
        assert np.abs(inspection.inspect(path, View((96, 64))).pixels - expected).mean() < 3, path


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
def test_exif_turns_each_format_upright_exactly_once(tmp_path, leaf, suffix):
    leaf.paste("red", (0, 0, 80, 80))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 8
    leaf.rotate(-90, expand=True).save(tmp_path / f"a.{suffix}", exif=exif)
    added = inspection.inspect(tmp_path / f"a.{suffix}", View((96, 64))).pixels
    assert np.abs(added - View((96, 64)).of(leaf).astype(int)).mean() < 3
    assert np.array_equal(added, View((96, 64)).load(str(tmp_path / f"a.{suffix}")))


def test_sixteen_bits_are_scaled_and_transparency_is_white():
    grey = Image.fromarray(np.full((8, 8), 128 * 257, np.uint16))
    assert (View((8, 8)).of(grey) == 128).all()
    assert (View((8, 8)).of(Image.new("RGBA", (8, 8))) == 255).all()


def test_real_orientations_and_a_phones_heic():
    first, *others = (View((96, 64)).load(str(p)) for p in sorted(real("formats").glob("*.jpg")))
    assert all(np.abs(other - first.astype(int)).mean() < 4 for other in others)
    with preprocess.open_photo(real("formats") / "iphone_13_pro_max.HEIC") as image:
        assert image.height > image.width
        assert View((96, 64)).of(image).std() > 10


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
    monkeypatch.delattr(registering, "inspect")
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


@pytest.mark.parametrize("damage", ["delete", "cut", "scatter"])
def test_the_cache_is_rebuilt_and_the_folder_can_move(trained, tmp_path, damage):
    def results(project):
        photos, model = all_photos(project), load_model(project)
        alike = workbench.similar(project, photos[0].id, 3)
        heat = heat_maps(project, model, photos[::10], [3] * 20)
        return list(model.probabilities(project, photos).values()), list(heat.values()), alike

    before, rng = results(trained), np.random.default_rng(0)
    moved = trained.folder.rename(tmp_path / "moved")
    if damage == "delete":
        shutil.rmtree(moved / "cache")
    for path in moved.glob("cache/*/*"):
        content = np.fromfile(path, np.uint8)
        content[rng.integers(len(content), size=20)] ^= 0x55
        content[: len(content) // 2 if damage == "cut" else None].tofile(path)
    after = results(workbench.Project(moved))
    assert np.allclose(after[0], before[0], atol=0.02)
    assert np.allclose(after[1], before[1], atol=0.05)
    assert after[2] == before[2]


def test_a_cache_with_any_one_page_damaged_can_be_read_and_written(tmp_path):
    values = {f"key {number}": bytes([number]) * 900 for number in range(60)}
    BranchCache(tmp_path / "whole.db").write(values)
    whole, page = (tmp_path / "whole.db").read_bytes(), 16384
    for start in range(0, len(whole), page):
        path = tmp_path / f"{start}.db"
        path.write_bytes(whole[:start] + b"x" * page + whole[start + page :])
        cache = BranchCache(path)
        cache.write(values)
        assert cache.read("features", list(values)) == values


def test_a_200_megapixel_photo_goes_in_and_a_larger_one_is_refused_in_little_memory(tmp_path):
    (tmp_path / "big").mkdir()
    Image.new("L", (16320, 12240), 90).save(tmp_path / "big" / "phone.jpg")
    Image.new("1", (20000, 20000)).save(tmp_path / "big" / "bomb.png")
    script = f"""
import pathlib
from exporters.runtime.view import View
from workbench.importers.inspection import inspect
folder, view = pathlib.Path({str(tmp_path / "big")!r}), View((96, 64))
assert inspect(folder / "phone.jpg", view).pixels.mean() == 90
try:
    inspect(folder / "bomb.png", view)
except ValueError as error:
    print(error, pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    *message, kilobytes = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert " ".join(message) == "over the limit of 300 megapixels"
    assert int(kilobytes) < 250_000


@pytest.mark.slow
def test_two_processes_add_what_one_does(project, drawn, tmp_path):
    shared = small_project(tmp_path / "shared")
    command = ["-m", "--", "workbench", "-C", shared.folder, "add", drawn.photos, "--json"]
    added = json.loads(subprocess.check_output([sys.executable, *TWO_PROCESSES, *command]))
    assert (added["added"], all_photos(shared)) == (200, all_photos(project))
    read_only = workbench.Project(shared.folder, may_embed=False)
    ours, theirs = (features_of(p, stock_encoder(p), all_photos(p)) for p in (read_only, project))
    assert np.allclose(ours.features, theirs.features, rtol=0.05, atol=0.05)


def test_a_large_index_grows_without_being_rebuilt(project, drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(lookup, "ALWAYS_AFRESH", 0)
    monkeypatch.delattr(lookup, "_started")
    Image.open(drawn.photos / "leaf-0001.jpg").save(tmp_path / "again.png")
    workbench.add(project, [tmp_path / "again.png"])
    old, new = (by_name(project)[name] for name in ("leaf-0001.jpg", "again.png"))
    assert (old.twin, old.group_id, old.audit) == (new.twin, new.group_id, new.audit)
    assert workbench.similar(project, old.id, 1) == [new]
    workbench.remove(project, [tmp_path / "again.png"])
    assert [photo.id == new.id for photo in workbench.similar(project, old.id, 3)] == [False] * 3


def test_a_sampled_pool_has_every_label_and_no_audit_photo(project, drawn):
    label(project, dict(list(drawn.truth.items())[:60]))
    labels, photos = Labels(project), all_photos(project)
    training = training_set(project, labels, sample=20)
    assert training.labels == {
        p.id: labels.of[p.id] for p in photos if p.id in labels.of and not p.audit
    }
    assert len(training.labels) < len(training.photos) <= len(training.labels) + 20 + FIRST
    assert not any(photo.audit for photo in training.photos)
    samples = [{photo.id for photo in photo_sample(project, 50, str(n))} for n in range(60)]
    assert ({len(one) for one in samples}, len(set().union(*samples))) == ({50}, 200)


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
