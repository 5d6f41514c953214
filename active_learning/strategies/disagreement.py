"""Picks the photos whose Grad-CAM maps disagree most."""

import numpy as np

from active_learning.arrays import Floats, Ints, at_most
from active_learning.head import EVIDENCE_ROWS
from active_learning.maps import Disagreement, contested, grad_cam, mismatch
from active_learning.strategies.coverage import coverage
from active_learning.strategies.pool import Pick, Pool, highest

COMMITTEE = 5
CANDIDATES = 2000
DEFAULT_KIND: Disagreement = "depths"
REASON = "the model's heat maps disagree about where the evidence lies"


def disagreement(
    pool: Pool, count: int, rng: np.random.Generator, kind: Disagreement = DEFAULT_KIND
) -> list[Pick]:
    if not pool.informed:
        return coverage(pool, count, rng)
    rows = at_most(pool.candidates, max(CANDIDATES, count), int(rng.integers(2**31)))
    scores = map_disagreement(pool, rows, kind, rng)
    return [Pick(row, REASON) for row in highest(rows, scores, count, rng)]


def map_disagreement(
    pool: Pool, rows: Ints, kind: Disagreement, rng: np.random.Generator
) -> Floats:
    """A score per row.

    `naive` compares a committee's normalised maps of the likeliest class. The others weigh the
    signed evidence for that class against the runner-up: across a committee, across depths, or
    across the photo's own regions, some speaking for one grade and some for the other.
    """
    if pool.activations is None:
        raise ValueError("map disagreement needs the pool's activations; got none")
    layers = _committee(pool, rng) if kind in ("naive", "committee") else pool.head.weights[:, None]
    members, classes = layers.shape[1:]
    weights = layers.reshape(len(layers), -1)
    evidence = pool.activations.by_depth(rows, weights)
    evidence = evidence.reshape(*evidence.shape[:3], members, classes)
    first, second = (evidence[:, np.arange(len(rows)), :, :, top] for top in pool.leading[rows].T)
    if kind == "naive":
        return mismatch(grad_cam(first.sum(axis=1)))
    # Photos x depths x cells x members, measured from the pool's average photo.
    usual = np.stack([pool.space.centre[b] @ weights[b] for b in pool.activations.columns])
    usual = usual.reshape(-1, members, classes).transpose(2, 0, 1)[pool.leading[rows]]
    contrast = first - second - (usual[:, 0] - usual[:, 1])[:, :, None]
    if kind == "committee":
        spread = contested(contrast.sum(axis=1))
    elif kind == "depths":
        spread = contested(contrast[..., 0].transpose(0, 2, 1))
    else:
        spread = contested(contrast.sum(axis=1).transpose(0, 2, 1))
    return spread * pool.doubt[rows]


def _committee(pool: Pool, rng: np.random.Generator) -> Floats:
    """Class scorers fitted on Bayesian bootstraps of the labels: features x members x classes."""
    sample = at_most(np.arange(len(pool.labelled)), EVIDENCE_ROWS)
    prior = pool.head.prior
    stretch = pool.space.stretch(prior.block_weights)
    rows = pool.space.scaled(pool.labelled[sample]) * stretch
    kernel = rows @ rows.T + 1.0
    targets = np.eye(pool.options.classes)[pool.labels[sample]] - 1 / pool.options.classes
    # Nearly interpolating heads ignore soft weights, so each member also loses some photos.
    kept = rng.exponential(size=(COMMITTEE, len(sample))) ** 3 + 1e-4
    duals = [np.linalg.solve(kernel + np.diag(prior.noise / weight), targets) for weight in kept]
    layers = rows.T @ np.hstack(duals).astype(np.float32) * (stretch * pool.space.scale)[:, None]
    return layers.reshape(len(layers), COMMITTEE, -1)
