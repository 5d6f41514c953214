"""The embedding space: features in blocks, each brought to the same scale."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from active_learning.arrays import Floats, Ints, at_most
from active_learning.index import Index, sketch

SCALING_SAMPLE = 5000
CHUNK = 4096


class Space:
    """Features of a set of photos, one row each, in blocks such as one per backbone depth.

    Every block is centred and scaled to a mean squared length of 1, so that a block's weight
    comes from the labels and not from its width. Rows are scaled on demand, which lets
    `features` be half precision or a memory map.

    `token` is the block of a transformer's class token. Each row of `relighting` is the change
    that another light made to one photo's features.
    """

    def __init__(
        self,
        features: Floats,
        widths: Sequence[int],
        token: int | None = None,
        relighting: Floats | None = None,
    ) -> None:
        if features.ndim != 2 or features.shape[1] != sum(widths) or not len(features):
            raise ValueError(
                f"features must have rows of {sum(widths)} columns; got shape {features.shape}"
            )
        self.features, self.token = features, token
        self.widths = tuple(widths)
        self.blocks = [slice(*ends) for ends in pairwise(np.cumsum([0, *widths]).tolist())]
        sample = features[at_most(np.arange(len(features)), SCALING_SAMPLE)].astype(np.float32)
        self.centre: Floats = sample.mean(axis=0)
        spread = sample.std(axis=0)
        self.scale: Floats = np.zeros_like(spread)
        for block in self.blocks:
            if spread[block].max() > 1e-6:
                # The floor keeps nearly constant columns from amplifying rounding noise.
                floored = spread[block] + 0.05 * spread[block].mean()
                self.scale[block] = 1 / (floored * np.linalg.norm(spread[block] / floored))
        changes = sample[:0] if relighting is None else relighting
        self.relighting: Floats = (changes * self.scale).astype(np.float32)

    def __len__(self) -> int:
        return len(self.features)

    def scaled(self, rows: Ints) -> Floats:
        values = self.features[rows].astype(np.float32, copy=False)
        values -= self.centre
        values *= self.scale
        return values

    def dot(self, rows: Ints, weights: Floats) -> Floats:
        """Unscaled rows times a layer, a few at a time."""
        if not weights.any():
            return np.zeros((len(rows), weights.shape[1]))
        chunks = np.array_split(rows, len(rows) // CHUNK + 1)
        return np.vstack([self.features[part].astype(np.float32) @ weights for part in chunks])

    def stretch(self, block_weights: Floats) -> Floats:
        """Column factors that make dot products weigh each block as given."""
        return np.repeat(np.sqrt(block_weights), self.widths).astype(np.float32)

    def sketches(self) -> Floats:
        chunks = np.array_split(np.arange(len(self)), -(-len(self) // CHUNK))
        return np.concatenate([sketch(self.scaled(rows)) for rows in chunks])

    @cached_property
    def index(self) -> Index:
        sketches = self.sketches()
        index = Index.empty(sketches[at_most(np.arange(len(self)), SCALING_SAMPLE)], len(self))
        index.add(sketches)
        return index
