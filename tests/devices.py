"""Runs bundles on the Pythons of real JetPacks, which `make jetpack` installs."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from tests.helpers import ROOT, needs

JETPACK = Path(os.environ.get("WORKBENCH_JETPACK", Path(sys.prefix) / "jetpack"))
STOCK = "stock"
"""JetPack 4.6 with nothing from pip."""


def on_jetson(target, *arguments):
    """With no locale and no other variables, as under cron."""
    python = JETPACK / ("jetson-tx2" if target == STOCK else target) / "bin" / "python"
    needs(python.exists(), "JetPack's Python (`make jetpack`)")
    command, variables = [python, "-B"], {"PYTHONNOUSERSITE": "1"}
    if target == STOCK:
        command += [ROOT / "tests" / "stock_jetpack.py", sys.executable]
        variables["PYTHONPATH"] = str(JETPACK / "stock-numpy")
    return subprocess.run(
        [*command, *arguments], capture_output=True, encoding="utf-8", env=variables
    )


def spoil(source, folder):
    """Writes photos that must be refused, and returns each one's flag by name."""
    folder.mkdir(parents=True, exist_ok=True)
    image = Image.open(source).convert("RGB")
    blocks = np.random.default_rng(0).integers(0, 255, (12, 16, 3), np.uint8)
    spoilt = {
        "black": (Image.new("RGB", image.size), "too dark"),
        "underexposed": (image.point(lambda value: value // 4), "too dark"),
        "overexposed": (image.point(lambda value: 3 * value + 60), "too bright"),
        "grey": (Image.new("RGB", image.size, "grey"), "blank"),
        "blurred": (image.filter(ImageFilter.GaussianBlur(image.width / 30)), "blurred"),
        "foreign": (Image.fromarray(blocks).resize(image.size, 0), "unlike the project's photos"),
    }
    for name, (one, _) in spoilt.items():
        one.save(folder / f"{name}.jpg", quality=90)
    return {f"{name}.jpg": flag for name, (_, flag) in spoilt.items()}
