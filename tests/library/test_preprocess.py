import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from exporters.runtime import old_pillow
from exporters.runtime.grading import photo_paths
from exporters.runtime.screening import quality
from exporters.runtime.view import View

RNG = np.random.default_rng(0)


def test_thumbnails_bins_and_bundles_hold_no_photos(tmp_path):
    wanted = ["a.HIF", "b.jfif", "bundle/photos/c.jpg", "references/d.jpg"]
    others = ["@eaDir/a.jpg/THUMB.jpg", "#recycle/e.jpg", "bundle/references/0.jpg"]
    for name in [*wanted, *others, "bundle/runtime/bundle.py"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert photo_paths([str(tmp_path)]) == [str(tmp_path / name) for name in wanted]


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("compression", [1, 5])
def test_deep_tiffs_read_as_their_8_bit_selves(tmp_path, bits, channels, compression):
    pixels, path = RNG.integers(0, 256, (32, 32, channels), np.uint16), str(tmp_path / "a.tif")
    cv2.imwrite(path, pixels[..., ::-1] << (bits - 8), [cv2.IMWRITE_TIFF_COMPRESSION, compression])
    assert (View((32, 32)).load(path) == pixels).all()


def test_a_wide_gamut_is_converted_whatever_its_name(tmp_path):
    plain = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    wide = bytearray(plain)
    p3 = {b"rXYZ": (0.5151, 0.2412, -0.001), b"gXYZ": (0.292, 0.6922, 0.0419)}
    for tag, primary in (p3 | {b"bXYZ": (0.1571, 0.0666, 0.7841)}).items():
        (offset,) = struct.unpack_from(">I", plain, plain.index(tag) + 4)
        struct.pack_into(">3i", wide, offset + 8, *(round(65536 * part) for part in primary))
    seen = []
    for profile in (plain, bytes(wide)):
        Image.new("RGB", (32, 32), (160, 80, 40)).save(tmp_path / "a.png", icc_profile=profile)
        seen.append(View((32, 32)).load(str(tmp_path / "a.png"))[0, 0].tolist())
    assert seen[0] == [160, 80, 40]
    assert seen[1] == pytest.approx([172, 74, 26], abs=3)


def test_a_heic_is_read_from_its_picture_and_not_its_thumbnail(tmp_path):
    image = Image.fromarray(RNG.integers(0, 256, (192, 256, 3), np.uint8))
    image.save(tmp_path / "a.heic", thumbnails=[96])
    with Image.open(tmp_path / "a.heic") as loaded:
        loaded.load()
        expected = View((64, 48)).of(loaded)
    assert (View((64, 48)).load(str(tmp_path / "a.heic")) == expected).all()


def test_the_reduction_for_old_pillows_is_pillows_own():
    pixels = RNG.integers(0, 256, (37, 50, 3), np.uint8)
    for factor in (2, 3, 7):
        ours = np.asarray(old_pillow.reduce(pixels, factor), int)
        assert np.abs(ours - np.asarray(Image.fromarray(pixels).reduce(factor))).max() <= 1


def test_sharpness_is_a_percentile_of_the_second_differences():
    for side in (5, 12, 64):
        pixels = RNG.integers(0, 256, (side, side + 3, 3), np.uint8)
        grey = pixels[..., 1].astype(float)
        bends = np.abs(np.diff(grey, 2, axis=0)[:, 2:]) + np.abs(np.diff(grey, 2, axis=1)[2:])
        assert quality(pixels)[0] == pytest.approx(np.quantile(bends, 0.99) / (grey.std() + 5))
