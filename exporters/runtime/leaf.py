"""Tells a leaf from its background by colour, with NumPy alone."""

from typing import Any, Tuple

import numpy as np

Array = Any

USUAL_LEAF, USUAL_LESION = np.array([[0.1, 0.8], [-0.7, 0.2]], np.float32)
CANOPY_ABOVE = (0.08, 0.25)
LEAF_FROM = 0.25
"""Of the way from the background's colour to the leaf's: low, so that lesions count as leaf."""
MARGIN = 0.03


def colour_ratios(pixels: Array) -> Array:
    """Log green over red, and log green over blue. Shading changes neither."""
    logs = np.log(pixels.astype(np.float32) + 8)
    return np.stack([logs[..., 1] - logs[..., 0], logs[..., 1] - logs[..., 2]], axis=-1)


def otsu(values: Array) -> float:
    """The threshold that best splits the values in two (Otsu 1979)."""
    counts, edges = np.histogram(values, 128)
    below, total = np.cumsum(counts) / counts.sum(), np.cumsum(counts * edges[1:]) / counts.sum()
    between = (total[-1] * below - total) ** 2 / (below * (1 - below) + 1e-9)
    return float(edges[1 + between.argmax()])


def leaf_pixels(pixels: Array) -> Array:
    """The photo's edge shows its background. If that is green, all of the photo is plant."""
    ratios = colour_ratios(pixels)
    background = np.median(np.concatenate([ratios[0], ratios[-1], ratios[:, 0], ratios[:, -1]]), 0)
    score = (ratios - background) @ (USUAL_LEAF - background)
    clear = score[score > otsu(score)]
    if (background > CANOPY_ABOVE).all() or not len(clear):
        return np.ones(score.shape, bool)
    towards = USUAL_LESION - background
    brown = (ratios - background) @ towards > max(0.5 * towards @ towards, 0.2)
    return (score > LEAF_FROM * np.median(clear)) | brown


def leaf_box(pixels: Array) -> Tuple[float, float, float, float]:
    """Left, top, right and bottom, as shares of the photo."""
    mask, ends = leaf_pixels(pixels[::2, ::2]), []
    for counts in (mask.sum(axis=0), mask.sum(axis=1)):
        # A few stray pixels must not widen the box.
        inside = np.flatnonzero(counts >= 0.05 * counts.max())
        ends.append((inside[0] / len(counts) - MARGIN, (inside[-1] + 1) / len(counts) + MARGIN))
    (left, right), (top, bottom) = np.clip(ends, 0, 1).tolist()
    return left, top, right, bottom
