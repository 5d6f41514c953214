"""Which photos a model must not grade, and why. Summaries, `predict` and the device run this."""

import io
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

Array = Any

TOO_DARK, TOO_BRIGHT, BLANK_FRAME, BLURRED = "too dark", "too bright", "blank", "blurred"
FOREIGN, UNFAMILIAR = "unlike the project's photos", "unlike the labelled photos"
REFUSALS = (TOO_DARK, TOO_BRIGHT, BLANK_FRAME, BLURRED, FOREIGN)
"""A photo that is only `UNFAMILIAR` keeps its grade."""


def quality(pixels: Array) -> Tuple[float, float]:
    """Sharpness, as second differences over contrast, and brightness from 0 to 1."""
    grey = pixels[..., 1].astype(np.int16)
    bends = np.abs(np.diff(grey, 2, axis=0)[:, 2:]) + np.abs(np.diff(grey, 2, axis=1)[2:])
    # The sharpest hundredth, so that a sharp leaf on a blurred background counts as sharp.
    # Counting gives NumPy's interpolated percentile, several times as fast as sorting does.
    rank, below = 0.99 * (bends.size - 1), np.cumsum(np.bincount(bends.ravel()))
    low, high = np.searchsorted(below, [np.floor(rank), np.ceil(rank)], "right")
    sharpest = low + (rank % 1) * (high - low)
    return float(sharpest / (grey.astype(np.float32).std() + 5)), float(pixels.mean()) / 255


class Limits(NamedTuple):
    sharpness: float
    darkest: float
    brightest: float

    def flaw(self, sharpness: float, brightness: float) -> str:
        if brightness < self.darkest:
            return TOO_DARK
        if brightness > self.brightest:
            return TOO_BRIGHT
        if sharpness == 0:
            return BLANK_FRAME
        return BLURRED if sharpness < self.sharpness else ""


def damped(features: Array) -> Array:
    """Signed square roots, which keep a few strong activations from deciding the distance."""
    values = features.astype(np.float32)
    return np.sign(values) * np.sqrt(np.abs(values))


class Region(NamedTuple):
    """Where some photos' features lie: a Gaussian, by probabilistic PCA (Tipping and Bishop 1999).

    With z the standardised features, axes V with variances v, and variance r in every other
    direction, the Mahalanobis distance is |z - V' diag(1 - sqrt(r / v)) V z| / sqrt(r).
    """

    columns: Array
    centre: Array
    scale: Array
    """Standardises, and makes the distance 1 at the region's edge."""
    axes: Array
    shrink: Array

    def distances(self, features: Array) -> Array:
        offsets = (damped(features[:, self.columns]) - self.centre) * self.scale
        whitened = offsets - (offsets @ self.axes.T * self.shrink) @ self.axes
        return np.linalg.norm(whitened, axis=1)


class Screen(NamedTuple):
    limits: Limits
    regions: Dict[str, Region]
    """By the flag of a photo outside it. There is none where there were too few photos."""
    sharpness_factor: float = 1.0
    """From sharpness at the model's input size to sharpness as `limits` has it."""

    def flags(self, qualities: Sequence[Tuple[float, float]], features: Array) -> List[str]:
        """For each photo the gravest flag, or an empty text."""
        found = [self.limits.flaw(*one) for one in qualities]
        for flag in (FOREIGN, UNFAMILIAR):
            if flag in self.regions:
                inside = self.regions[flag].distances(features) <= 1  # NaN is outside.
                found = [old or ("" if within else flag) for old, within in zip(found, inside)]
        return found

    def foreignness(self, features: Array) -> Array:
        """Above 1, a photo is refused."""
        region: Optional[Region] = self.regions.get(FOREIGN)
        return np.zeros(len(features)) if region is None else region.distances(features)

    def as_bytes(self) -> bytes:
        numbers: List[Any] = [np.array(self.limits), np.array(self.sharpness_factor)]
        numbers.append(np.array(list(self.regions), str))
        buffer = io.BytesIO()
        for array in numbers + [part for region in self.regions.values() for part in region]:
            np.save(buffer, array, allow_pickle=False)
        return buffer.getvalue()


def read_screen(path: str) -> Screen:
    """From NumPy arrays, one after another. Unlike a zip's, their bytes hold no date."""
    with open(path, "rb") as file:

        def array() -> Array:
            return np.load(file, allow_pickle=False)

        limits, factor, flags = Limits(*array().tolist()), float(array()), array().tolist()
        regions = {flag: Region(*[array() for _ in Region._fields]) for flag in flags}
    return Screen(limits, regions, factor)
