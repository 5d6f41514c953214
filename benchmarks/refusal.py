"""How many of a set's own test photos are refused, and how many spoilt and foreign ones."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from active_learning.arrays import Floats, Ints
from benchmarks.data import Task, task
from benchmarks.report import table
from exporters.runtime.screening import REFUSALS, UNFAMILIAR, Screen, quality
from exporters.runtime.view import View
from workbench.features.decoding import Pixels
from workbench.features.embedding import Embedder
from workbench.features.spec import NETWORK_BRANCH, Encoder, stock_encoder
from workbench.models.familiarity import fit_regions, quality_limits
from workbench.models.screening import SAMPLE

SETS = ["aphids", "coffee", "soybean", "strawberry", "strawberry-levels", "tea", "weeds"]
SEEDS, LABELS, CHANGED = 3, 100, 20
Change = Callable[[Image.Image], Image.Image]


def _gains(image: Image.Image, *gains: float) -> Image.Image:
    return Image.fromarray((np.asarray(image) * np.array(gains)).clip(0, 255).astype(np.uint8))


def _warm(image: Image.Image) -> Image.Image:
    return ImageEnhance.Color(_gains(image, 0.95, 0.85, 0.72)).enhance(1.25)


def _cool(image: Image.Image) -> Image.Image:
    paler, file = ImageEnhance.Color(_gains(image, 1, 1.08, 1.2)).enhance(0.8), io.BytesIO()
    ImageEnhance.Sharpness(paler).enhance(2).save(file, "JPEG", quality=60)
    return Image.open(file)


SPOILT: dict[str, Change] = {
    "A quarter as bright": lambda image: _gains(image, 0.25),
    "2.5 times as bright": lambda image: _gains(image, 2.5),
    "Blurred by 1%": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 100)),
}


def changed(data: Task, encoder: Encoder, rows: Ints, changes: Sequence[Change]) -> list[Pixels]:
    images = [Image.fromarray(View(encoder.size).load(str(data.files[row]))) for row in rows]
    return [np.asarray(change(image)) for change in changes for image in images]


def encoder_of(data: Task, model: str) -> Encoder:
    stock = stock_encoder(data.project)
    return stock if model == "large" else replace(stock, branches=(NETWORK_BRANCH,))


def features_of_pixels(data: Task, encoder: Encoder, pixels: list[Pixels]) -> Floats:
    by_key = {f"{number:06}": one for number, one in enumerate(pixels)}
    parts = Embedder(data.project, encoder).computed(by_key, skip_cached=False)
    return np.hstack([part.features for part in parts])


def measured(name: str, model: str) -> list[str]:
    """Percentages, as means over the seeds, which draw the photos that the screen is fitted on."""
    data = task(name)
    embedded = data.embedded_by(encoder := encoder_of(data, model))
    qualities = [(photo.sharpness, photo.brightness) for photo in data.photos]
    sharpness, brightness = np.transpose(qualities)
    test = np.flatnonzero(data.test)
    some = np.random.default_rng(0).permutation(test)[:CHANGED]
    phones = changed(data, encoder, some, [_warm, _cool])
    relit = [quality(one) for one in phones], features_of_pixels(data, encoder, phones)
    spoilt = [[quality(p) for p in changed(data, encoder, some, [c])] for c in SPOILT.values()]
    # Foreign photos must be refused for their features alone, whatever their quality.
    others = [task(other) for other in SETS if other.split("-")[0] != name.split("-")[0]]
    foreign = [one.embedded_by(encoder_of(one, model)).features[one.test] for one in others]
    found = []
    for seed in range(SEEDS):
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(~data.test))[:SAMPLE]
        graded = np.arange(len(rows)) < LABELS
        limits = quality_limits(sharpness[rows], brightness[rows], graded)
        sound = np.array([not limits.flaw(*qualities[row]) for row in rows])
        rows, layouts = rows[sound], embedded.source.layouts
        regions = fit_regions(embedded.features[rows], layouts, data.groups[rows], graded[sound])
        screen = Screen(limits, regions)
        own = np.array(screen.flags([qualities[row] for row in test], embedded.features[test]))
        worst = data.truth[test] == data.truth[test].max()
        found.append(
            [
                np.mean([np.mean(screen.foreignness(one) > 1) for one in foreign]),
                np.isin(own, REFUSALS).mean(),
                np.isin(own[worst], REFUSALS).mean() if data.ordered else np.nan,
                np.isin(screen.flags(*relit), REFUSALS).mean(),
                np.mean(own == UNFAMILIAR),
                *(np.mean([bool(limits.flaw(*one)) for one in kind]) for kind in spoilt),
            ]
        )
    means = np.array(found, dtype=float).mean(axis=0)
    shown = ["" if np.isnan(one) else f"{100 * one:.1f}" for one in means]
    return [name, str(len(test)), *shown]


def main() -> None:
    header = ["Set", "Test photos", "Other crops", "Own", "Own, worst grade", "Other phones"]
    for model in ("large", "small"):
        rows = [measured(name, model) for name in SETS]
        table(f"Refused, in percent: {model}", [*header, "Flagged only", *SPOILT], rows)
