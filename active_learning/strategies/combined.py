"""The default: the photos whose grades would most reduce the model's doubt about the others.

Greedy reduction of the head's posterior variance over the pool (Cohn et al. 1996), weighted
towards doubtful photos, rare classes and, on request, contested heat maps. Conditioning on each
pick keeps a batch diverse. A photo earns nothing for what it tells about itself or its
near-duplicates, so stray photos, which tell nothing about the rest, are passed over.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cholesky, solve_triangular

from active_learning.arrays import Floats, Ints, at_most
from active_learning.ridge import Prior
from active_learning.strategies import coverage, disagreement
from active_learning.strategies.pool import Pick, Pool, highest

SHORTLIST = 1200
CONDITIONED = 1500


@dataclass(frozen=True)
class Recipe:
    """Exponents of the weights; 0 switches one off."""

    doubt: float = 1.0
    rarity: float = 0.5
    maps: float = 0.0


def combined(
    pool: Pool, count: int, rng: np.random.Generator, recipe: Recipe = Recipe()
) -> list[Pick]:
    rows = _shortlist(pool, max(SHORTLIST, 2 * count), rng)
    prior = pool.prior
    covariance = _posterior_covariance(pool, rows, prior)
    worth, appeal, rarity = np.ones((3, len(rows)))
    contest = np.zeros(len(rows))
    if pool.informed:
        shares = pool.probabilities.mean(axis=0) + 0.01
        rarity = pool.probabilities[rows] @ (1 / shares) / len(shares)
        doubt = (pool.doubt[rows] + 0.01) ** recipe.doubt
        worth, appeal = np.sqrt(doubt) * rarity**recipe.rarity, doubt
        if recipe.maps:
            scores = disagreement.map_disagreement(pool, rows, rng)
            contest = (scores.argsort().argsort() + 1) / len(rows)
            appeal = appeal * contest**recipe.maps
    worth = (worth * ~pool.poor[rows] / (covariance.diagonal() + prior.noise)).astype(np.float32)
    twins = pool.twins[rows]
    alike = np.nonzero(twins[:, None] == twins)
    # Poor photos and near-duplicates of chosen ones are offered only when nothing else is left.
    last_resort = pool.poor[rows] | np.isin(twins, pool.twins[pool.chosen])
    free = np.ones(len(rows), bool)
    picks = []
    for _ in range(count):
        variance = np.maximum(covariance.diagonal(), 0) + prior.noise
        shared = np.square(covariance)
        shared[alike] = 0
        gain = shared @ worth / variance * appeal
        allowed = free & ~last_resort if (free & ~last_resort).any() else free
        (best,) = highest(np.flatnonzero(allowed), gain[allowed], 1, rng)
        free[best] = False
        last_resort |= twins == twins[best]
        column = covariance[best].copy()
        covariance = blas.sger(-1 / variance[best], column, column, a=covariance, overwrite_a=True)
        row = int(rows[best])
        picks.append(Pick(row, _reason(pool, row, rarity[best], contest[best])))
    return picks


def _shortlist(pool: Pool, size: int, rng: np.random.Generator) -> Ints:
    """A sample of the candidates that leans to doubtful ones; it bounds the cost on any pool."""
    rows = pool.candidates
    lean = np.log(pool.doubt[rows] + 0.05) if pool.informed else np.zeros(len(rows))
    return np.array(highest(rows, lean + rng.gumbel(size=len(rows)), size, rng))


def _posterior_covariance(pool: Pool, rows: Ints, prior: Prior) -> Floats:
    stretch = pool.space.stretch(prior.block_weights)
    features = pool.space.scaled(rows) * stretch
    covariance = features @ features.T + 1
    if len(pool.chosen):
        known_rows = np.append(at_most(pool.labelled, CONDITIONED), pool.waiting[-CONDITIONED:])
        known = pool.space.scaled(known_rows) * stretch
        factor = cholesky(known @ known.T + 1 + prior.noise * np.eye(len(known)), lower=True)
        explained = solve_triangular(factor, known @ features.T + 1, lower=True).astype(np.float32)
        covariance -= explained.T @ explained
    return np.asfortranarray(covariance)


def _reason(pool: Pool, row: int, rarity: float, contest: float) -> str:
    if not pool.informed:
        return coverage.REASON
    reasons = []
    if rarity > 2:
        reasons.append(f"may be {pool.class_names[pool.leading[row, 0]]}, which is rare")
    if pool.doubt[row] > 0.5:
        reasons.append(pool.torn_between(row))
    if contest > 0.9:
        reasons.append(disagreement.REASON)
    return "; ".join(reasons) or coverage.REASON
