"""Two strategies that scikit-activeml lacks, written from their papers. Each returns rows."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from active_learning.arrays import Bools, Floats, Ints


def bait(rows: Floats, labelled: Bools, probabilities: Floats, count: int) -> Ints:
    """Minimises trace(F_chosen^-1 F_pool) of Fisher informations (Ash et al. 2021).

    Each photo's is p (1 - p) x x' for its likeliest class, the binary form of Huseljic et al.
    2024. Twice the batch is chosen greedily, and the less useful half is then taken back.
    """
    top = probabilities.max(axis=1, keepdims=True)
    vectors = rows * np.sqrt(top * (1 - top))
    pool = vectors.T @ vectors / len(vectors)
    # The regulariser is 1 for embeddings whose columns have unit variance.
    known = vectors[labelled].T @ vectors[labelled] + np.eye(len(pool)) / len(pool)
    moved = vectors @ np.linalg.inv(known)
    weighed, chosen = moved @ pool, np.zeros(len(rows), bool)
    extra = min(count, int(np.sum(~labelled)) - count)
    for sign in [1] * (count + extra) + [-1] * extra:
        pivots = 1 + sign * (moved * vectors).sum(axis=1)
        gains = sign * (weighed * moved).sum(axis=1) / pivots
        allowed = ~labelled & ~chosen if sign > 0 else chosen
        best = int(np.where(allowed, gains, -np.inf).argmax())
        chosen[best] = sign > 0
        # Sherman and Morrison's update of the inverse, applied to every photo.
        overlap = sign * vectors @ moved[best] / pivots[best]
        weighed -= np.outer(overlap, weighed[best])
        moved -= np.outer(overlap, moved[best])
    return np.flatnonzero(chosen)


def uherding(rows: Floats, labelled: Bools, probabilities: Floats, count: int) -> Ints:
    """Greedy coverage of the pool, weighted by margin uncertainty (Bae et al. 2025).

    The kernel's radius is the least distance between labelled photos. The paper's temperature
    scaling is left to the tuned C of the head.
    """
    distances = squareform(pdist(rows))
    apart = distances[np.ix_(labelled, labelled)]
    radius = apart[apart > 1e-6].min() if labelled.sum() > 1 else 1.0
    kernel, ranked = np.exp(-((distances / radius) ** 2)), np.sort(probabilities, axis=1)
    doubt = 1 - ranked[:, -1] + ranked[:, -2]
    covered, free = kernel[labelled].max(axis=0, initial=0), ~labelled
    for _ in range(count):
        best = np.where(free, np.maximum(kernel - covered, 0) @ doubt, -1).argmax()
        covered, free[best] = np.maximum(covered, kernel[best]), False
    return np.flatnonzero(~free & ~labelled)
