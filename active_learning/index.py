"""Cosine search over photos, on FAISS."""

from typing import Any, NamedTuple

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from active_learning.arrays import Floats, Ints

DIMENSIONS = 1024
EXACT_UP_TO = 20_000
PROBES = 16
THOROUGH_SHARE = 8
"""A thorough search reads one part in this many of the index."""
QUERIES = 4096


class Graph(NamedTuple):
    """Cosine distances and row numbers of some rows' nearest other rows, nearest first."""

    distance: Floats
    near: Ints


def sketch(rows: Floats) -> Floats:
    """Wide rows folded by a count sketch, which keeps angles and needs no fitting; unit length."""
    width = rows.shape[1]
    signed = rows * np.random.default_rng(0).choice(np.array([-1, 1], np.float32), width)
    folded = np.zeros((len(rows), min(width, DIMENSIONS)), np.float32)
    for start in range(0, width, DIMENSIONS):
        part = signed[:, start : start + DIMENSIONS]
        folded[:, : part.shape[1]] += part
    faiss.normalize_L2(folded)
    return folded


class Index:
    """Exact for few photos. Many are partitioned, and take a byte a dimension."""

    def __init__(self, stored: Any) -> None:
        self.stored = stored

    @classmethod
    def empty(cls, sample: Floats, count: int) -> Index:
        """For `count` sketches that are like those in the sample."""
        lists = min(int(np.sqrt(count)), len(sample))
        kind = "Flat" if count <= EXACT_UP_TO else f"IVF{lists},SQ8"
        stored = faiss.index_factory(sample.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
        if count > EXACT_UP_TO:
            partition = faiss.extract_index_ivf(stored)
            partition.cp.min_points_per_centroid = 1
            stored.train(sample)
            partition.make_direct_map()
        return cls(stored)

    def __len__(self) -> int:
        return int(self.stored.ntotal)

    def add(self, sketches: Floats) -> None:
        if not (partition := faiss.try_extract_index_ivf(self.stored)):
            self.stored.add(sketches)
            return
        # NumPy finds each one's part four times as fast as FAISS's own BLAS does.
        parts = (sketches @ partition.quantizer.reconstruct_n().T).argmax(axis=1)
        add_preassigned(partition, sketches, parts)

    def vectors(self, rows: Ints) -> Floats:
        found: Floats = self.stored.reconstruct_batch(rows)
        return found

    def neighbours(self, rows: Ints, count: int, thorough: bool = False) -> Graph:
        count = min(count, len(self) - 1)
        if partition := faiss.try_extract_index_ivf(self.stored):
            partition.nprobe = PROBES + thorough * partition.nlist // THOROUGH_SHARE
        chunks = np.array_split(rows, len(rows) // QUERIES + 1)
        hits = (self.stored.search(self.vectors(chunk), count + 1) for chunk in chunks)
        similarity, found = map(np.concatenate, zip(*hits, strict=True))
        # Among identical photos a row need not be its own first hit.
        others = np.argsort(found == rows[:, None], axis=1, kind="stable")[:, :count]
        distance = np.clip(1 - np.take_along_axis(similarity, others, axis=1), 0, 2)
        return Graph(distance, np.take_along_axis(found, others, axis=1))

    def distance_to(self, rows: Ints, reference: Ints) -> Floats:
        """Each row's cosine distance to the nearest of the `reference` rows."""
        similarity, _ = faiss.knn(
            self.vectors(rows), self.vectors(reference), 1, faiss.METRIC_INNER_PRODUCT
        )
        distance: Floats = np.clip(1 - similarity[:, 0], 0, 2)
        return distance

    def steps(self, order: Ints) -> Floats:
        """The cosine distance from each of the rows to the next."""
        chunks = (
            self.vectors(order[at : at + QUERIES + 1]) for at in range(0, len(order), QUERIES)
        )
        return np.concatenate([1 - (chunk[1:] * chunk[:-1]).sum(axis=1) for chunk in chunks])
