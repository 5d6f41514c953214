"""Grad-CAM from cached activations, and how much several maps of one photo disagree.

Under mean pooling and a linear head, a channel's spatially averaged gradient is its head
weight over the cell count, so Grad-CAM (Selvaraju et al. 2017) is one matrix product.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from active_learning.arrays import Floats, Ints

Disagreement = Literal["naive", "committee", "depths", "grades"]


@dataclass(frozen=True)
class Activations:
    """Feature maps at a few depths on one grid: `load(rows)` is photos x cells x channels."""

    load: Callable[[Ints], Floats]
    columns: Sequence[slice]
    """For each depth in turn, the feature columns that hold its spatial mean."""

    def cells(self, rows: Ints) -> list[Floats]:
        """Photos x cells x channels, for each depth."""
        ends = np.cumsum([block.stop - block.start for block in self.columns])
        return np.split(self.load(rows).astype(np.float32, copy=False), ends[:-1], axis=2)

    def by_depth(self, rows: Ints, weights: Floats) -> Floats:
        """Signed evidence, depths x photos x cells x maps, for `weights` of features x maps."""
        depths = zip(self.cells(rows), self.columns, strict=True)
        return np.stack([depth @ weights[block] for depth, block in depths])


def grad_cam(evidence: Floats) -> Floats:
    """Maps from signed evidence with cells on axis 1, each scaled to 0-1."""
    positive = np.maximum(evidence, 0)
    positive -= positive.min(axis=1, keepdims=True)
    scaled: Floats = positive / (positive.max(axis=1, keepdims=True) + 1e-7)
    return scaled


def mismatch(maps: Floats) -> Floats:
    """One minus the mean cosine between a photo's maps (photos x cells x maps)."""
    count = maps.shape[2]
    unit = maps / (np.linalg.norm(maps, axis=1, keepdims=True) + 1e-9)
    pairs = (unit.sum(axis=2) ** 2).sum(axis=1) - (unit**2).sum(axis=(1, 2))
    disagreement: Floats = 1 - pairs / (count * (count - 1))
    return disagreement


def contested(evidence: Floats) -> Floats:
    """Evidence that cancels when a photo's maps (photos x cells x maps) are added up.

    Unlike `mismatch`, it is small where the maps are faint, and faint maps are mostly noise.
    """
    cancelled = np.abs(evidence).mean(axis=2) - np.abs(evidence.mean(axis=2))
    amount: Floats = cancelled.mean(axis=1)
    return amount
