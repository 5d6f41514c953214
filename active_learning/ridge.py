"""Bayesian ridge regression with one prior variance per feature block."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from active_learning.arrays import Floats, Ints, rows_by_group

PRIOR_NOISE = 0.1
PRIOR_LOG_SPREAD = 1.5
NOISE_FLOOR = 1e-3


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
    design = np.hstack([rows, np.ones((len(rows), 1))]) * root
    wanted = targets * root
    count, width = design.shape
    members = rows_by_group(groups)
    if count <= width:
        precision, _ = invert(design @ design.T + noise * np.eye(count))
        dual = precision @ wanted
        coefficients = design.T @ dual
        pivots = [precision[np.ix_(group, group)] for group in members]
    else:
        covariance, _ = invert(design.T @ design + noise * np.eye(width))
        projected = design @ covariance
        coefficients = projected.T @ wanted
        dual = wanted - design @ coefficients
        pivots = [np.eye(len(group)) - projected[group] @ design[group].T for group in members]
    held_out = wanted.copy()
    for group, pivot in zip(members, pivots, strict=True):
        held_out[group] -= np.linalg.solve(pivot, dual[group])
    return coefficients, held_out / root
