"""Picks the photos on whose heat maps a committee disagrees most (Seung et al. 1992).

A linear head's Grad-CAM (Selvaraju et al. 2017) is its weights times the patches, so all maps
come from cached patches.
"""

import numpy as np
from scipy.special import expit

from active_learning.arrays import Floats, Ints, at_most
from active_learning.heads.quick import EVIDENCE_ROWS
from active_learning.patches import LEAST_PATCHES, Meter, Patches
from active_learning.strategies.coverage import coverage
from active_learning.strategies.pool import Pick, Pool, highest

COMMITTEE = 5
CANDIDATES = 400
REASON = "the model's heat maps disagree about where the evidence lies"


def disagreement(pool: Pool, count: int, rng: np.random.Generator) -> list[Pick]:
    if not pool.informed:
        return coverage(pool, count, rng)
    rows = at_most(pool.candidates, max(CANDIDATES, count), int(rng.integers(2**31)))
    scores = map_disagreement(pool, rows, rng) * pool.doubt[rows]
    return [Pick(row, REASON) for row in highest(rows, scores, count, rng)]


def map_disagreement(pool: Pool, rows: Ints, rng: np.random.Generator) -> Floats:
    """For each row, the share of its maps' heat that the members place differently:

        sum over patches of mean |map - mean map|  /  sum over patches of mean map

    The members are the patch head's fits on different folds. Classes with no order have no patch
    head, and then they are bootstrapped maps of the photo's likeliest class.
    """
    if pool.patches is None:
        raise ValueError("map disagreement needs the pool's patches; got none")
    committee, scores = pool.head.committee, []
    by_class = [] if committee else _bootstrapped(pool, pool.patches, rng)
    for row in rows:
        (layers,) = pool.patches.of(np.array([row]))
        members = committee or by_class[pool.leading[row, 0]]
        maps = expit([member.logits(layers) for member in members])
        mean = maps.mean(axis=0)
        scores.append(np.abs(maps - mean).mean(axis=0).sum() / (mean.sum() + LEAST_PATCHES))
    return np.array(scores)


def _bootstrapped(pool: Pool, patches: Patches, rng: np.random.Generator) -> list[list[Meter]]:
    """For each class, ridge regressions on the mean patch under Bayesian bootstraps."""
    sample = at_most(np.arange(len(pool.labelled)), EVIDENCE_ROWS)
    means = np.array([patches.summary(row).mean for row in pool.labelled[sample].tolist()])
    targets = np.eye(pool.options.classes)[pool.labels[sample]]
    layers = []
    for weights in rng.exponential(size=(COMMITTEE, len(sample), 1)):
        gram = means.T @ (weights * means)
        gram += (np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram))
        layer = np.linalg.solve(gram, means.T @ (weights * (targets - targets.mean(axis=0))))
        layers.append(layer / (np.linalg.norm(layer, axis=0) + 1e-12))
    # A patch is hot from about two standard deviations above the usual one.
    return [
        [patches.meter(2 * one, bias=-4) for one in own] for own in np.transpose(layers, (2, 0, 1))
    ]
