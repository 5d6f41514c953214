"""Bayesian ridge regression with one prior variance per feature block."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from active_learning.arrays import Floats, Ints, rows_by_group

PRIOR_NOISE = 0.1
PRIOR_LOG_SPREAD = 1.5
NOISE_FLOOR = 1e-3
CHUNK = 4096


@dataclass(frozen=True)
class Prior:
    block_weights: Floats
    noise: float

    @classmethod
    def even(cls, blocks: int) -> "Prior":
        return cls(np.full(blocks, 1 / blocks), PRIOR_NOISE)


def invert(matrix: Floats) -> tuple[Floats, float]:
    """Inverse and log-determinant of a positive definite matrix."""
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the matrix must be positive definite")
    lower, _ = lapack.dpotri(factor, lower=True)
    return lower + np.tril(lower, -1).T, 2 * float(np.log(np.diag(factor)).sum())


def learn_prior(grams: Floats, targets: Floats) -> Prior:
    """Block weights and noise that maximise the evidence, held near an even split.

    `grams` has one Gram matrix per block. The overall scale of the targets is integrated out.
    """
    blocks, count, _ = grams.shape
    outputs = targets.shape[1]
    flat = grams.reshape(blocks, -1)
    start = np.log([*Prior.even(blocks).block_weights, PRIOR_NOISE])

    def loss(logs: Floats) -> tuple[float, Floats]:
        values = np.exp(logs)
        kernel = (values[:-1] @ flat).reshape(count, count) + 1
        precision, log_det = invert(kernel + (values[-1] + NOISE_FLOOR) * np.eye(count))
        dual = precision @ targets
        misfit = float((dual * targets).sum()) + 1e-9
        slope = outputs * precision - dual @ dual.T * (count * outputs / misfit)
        offset = (logs - start) / PRIOR_LOG_SPREAD
        return (
            count * outputs * np.log(misfit) + outputs * log_det + float(offset @ offset),
            values * np.append(flat @ slope.ravel(), np.trace(slope))
            + 2 * offset / PRIOR_LOG_SPREAD,
        )

    found = minimize(
        loss,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(centre - 6, centre + 5) for centre in start],
        options={"maxiter": 15, "ftol": 1e-4},
    )
    values = np.exp(found.x)
    return Prior(values[:-1], float(values[-1]) + NOISE_FLOOR)


def solve(
    rows: Floats, targets: Floats, weights: Floats, noise: float, groups: Ints
) -> tuple[Floats, Floats]:
    """Coefficients, intercept last, and each row's prediction with its whole group left out."""
    root = np.sqrt(weights)[:, None]
    wanted, members = targets * root, rows_by_group(groups)
    count, width = len(rows), rows.shape[1] + 1
    held_out = wanted.copy()

    def design(part: Ints) -> Floats:
        return np.hstack([rows[part], np.ones((len(part), 1))]) * root[part]

    if count <= width:
        whole = design(np.arange(count))
        precision, _ = invert(whole @ whole.T + noise * np.eye(count))
        dual = precision @ wanted
        for group in members:
            held_out[group] -= np.linalg.solve(precision[np.ix_(group, group)], dual[group])
        return whole.T @ dual, held_out / root

    # A few thousand rows at a time, so that memory does not grow with the labels.
    step = max(CHUNK * len(members) // count, 1)
    batches = [members[start : start + step] for start in range(0, len(members), step)]
    gram, moments = noise * np.eye(width), np.zeros((width, wanted.shape[1]))
    for part in map(np.concatenate, batches):
        chunk = design(part)
        gram += chunk.T @ chunk
        moments += chunk.T @ wanted[part]
    covariance, _ = invert(gram)
    coefficients = covariance @ moments
    for batch in batches:
        chunk, ends = design(np.concatenate(batch)), np.cumsum(list(map(len, batch)))[:-1]
        for group, own, projected in zip(
            batch, np.split(chunk, ends), np.split(chunk @ covariance, ends), strict=True
        ):
            pivot = np.eye(len(group)) - projected @ own.T
            held_out[group] -= np.linalg.solve(pivot, wanted[group] - own @ coefficients)
    return coefficients, held_out / root
