"""Drawn leaves with a known damaged share, for the demo and the tests."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from exporters.runtime.grading import write_csv

CLASSES = ["healthy", "mild", "moderate", "severe"]
DAMAGE = [(0.0, 0.0), (0.02, 0.15), (0.15, 0.30), (0.30, 0.55)]
SHARES = [0.35, 0.35, 0.2, 0.1]
SIZE = (320, 240)


def draw_leaf(damage: float, rng: np.random.Generator) -> Image.Image:
    def colour(*mean: int) -> tuple[int, ...]:
        return tuple(np.clip(rng.normal(mean, 9) * rng.uniform(0.85, 1.15), 0, 255).astype(int))

    along = np.linspace(-1, 1, 40)
    length, half_width = rng.uniform(110, 145), rng.uniform(50, 75) * (1 - along**2)
    outline = np.r_[np.c_[along * length, half_width], np.c_[along * length, -half_width][::-1]]
    shape, spots = Image.new("1", SIZE), Image.new("1", SIZE)
    ImageDraw.Draw(shape).polygon((outline + np.array(SIZE) / 2).ravel().tolist(), fill=1)
    leaf = Image.new("RGB", SIZE, colour(60, 125, 50))
    pen, vein = ImageDraw.Draw(leaf), colour(120, 170, 90)
    pen.line((0, 120, 320, 120), vein, 2)
    for x in range(0, 320, int(rng.integers(22, 36))):
        pen.line((x + 50, 40, x, 120, x + 50, 200), vein)
    while np.sum(ImageChops.logical_and(shape, spots)) < damage * np.sum(shape):  # type: ignore[call-overload]
        ImageDraw.Draw(spots).circle(rng.uniform(0, SIZE).tolist(), rng.uniform(3, 10), fill=1)
    leaf.paste(colour(150, 85, 45), mask=spots)
    photo, angle = Image.new("RGB", SIZE, colour(190, 185, 175)), rng.uniform(-30, 30)
    photo.paste(leaf.rotate(angle), mask=shape.rotate(angle))
    grain = np.asarray(photo.filter(ImageFilter.GaussianBlur(0.7))) + rng.normal(
        0, 3, (240, 320, 1)
    )
    return Image.fromarray(grain.clip(0, 255).astype(np.uint8))


def draw_set(folder: Path, count: int, seed: int = 0) -> tuple[Path, Path]:
    """Writes photos and their labels, and returns where."""
    rng, rows = np.random.default_rng(seed), [("file", "label")]
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    for number, grade in enumerate(rng.choice(len(CLASSES), count, p=SHARES)):
        rows.append((f"leaf-{number:04}.jpg", CLASSES[grade]))
        draw_leaf(rng.uniform(*DAMAGE[grade]), rng).save(
            folder / "photos" / rows[-1][0], quality=90
        )
    write_csv(str(folder / "labels.csv"), rows)
    return folder / "photos", folder / "labels.csv"
