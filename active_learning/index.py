"""Cosine search over photos, on FAISS."""

from collections.abc import Iterable

import faiss
import numpy as np

from active_learning.arrays import Floats, Ints

DIMENSIONS = 1024
EXACT_UP_TO = 20_000


class Index:
    """Wide rows are folded by a count sketch, which keeps angles and needs no fitting."""

    def __init__(self, chunks: Iterable[Floats]) -> None:
        self.vectors = np.concatenate([_sketch(chunk) for chunk in chunks])
        faiss.normalize_L2(self.vectors)
        count, width = self.vectors.shape
        self._faiss: faiss.Index = faiss.IndexFlatIP(width)
        if count > EXACT_UP_TO:
            lists = int(np.sqrt(count))
            partitioned = faiss.IndexIVFFlat(self._faiss, width, lists, faiss.METRIC_INNER_PRODUCT)
            partitioned.cp.max_points_per_centroid = 64
            partitioned.train(self.vectors)
            partitioned.nprobe = 16
            self._faiss = partitioned
        self._faiss.add(self.vectors)

    def neighbours(self, rows: Ints, count: int) -> tuple[Floats, Ints]:
        """Cosine distances and row numbers of each row's nearest other rows, nearest first."""
        count = min(count, len(self.vectors) - 1)
        similarity, found = self._faiss.search(self.vectors[rows], count + 1)
        # Among identical photos a row need not be its own first hit.
        others = np.argsort(found == rows[:, None], axis=1, kind="stable")[:, :count]
        distance = np.clip(1 - np.take_along_axis(similarity, others, axis=1), 0, 2)
        return distance, np.take_along_axis(found, others, axis=1)

    def distance_to(self, rows: Ints, reference: Ints) -> Floats:
        """Each row's cosine distance to the nearest of the `reference` rows."""
        similarity, _ = faiss.knn(
            self.vectors[rows], self.vectors[reference], 1, faiss.METRIC_INNER_PRODUCT
        )
        distance: Floats = np.clip(1 - similarity[:, 0], 0, 2)
        return distance


def _sketch(rows: Floats) -> Floats:
    width = rows.shape[1]
    signed = rows * np.random.default_rng(0).choice(np.array([-1, 1], np.float32), width)
    folded = np.zeros((len(rows), min(width, DIMENSIONS)), np.float32)
    for start in range(0, width, DIMENSIONS):
        part = signed[:, start : start + DIMENSIONS]
        folded[:, : part.shape[1]] += part
    return folded
