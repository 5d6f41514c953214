"""Bayesian ridge regression with one prior variance per feature block.

As a Gaussian process (Rasmussen and Williams 2006, chapters 2 and 5), the targets have the kernel

    K = 1 + sum over blocks b of weight_b X_b X_b' + noise I

where the 1 is the intercept.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack
from scipy.optimize import minimize

from active_learning.arrays import Floats

PRIOR_NOISE = 0.1
"""Against blocks whose weights add up to 1."""
PRIOR_LOG_SPREAD = 1.5
"""How far the labels may move a weight's logarithm. Both were chosen on the benchmark sets."""
NOISE_FLOOR = 1e-3
"""Keeps the kernel well conditioned in single precision."""
CHUNK = 4096


@dataclass(frozen=True)
class Prior:
    block_weights: Floats
    noise: float

    @classmethod
    def even(cls, blocks: int) -> Prior:
        return cls(np.full(blocks, 1 / blocks), PRIOR_NOISE)


def invert(matrix: Floats) -> tuple[Floats, float]:
    """Inverse and log-determinant of a positive definite matrix."""
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the matrix must be positive definite")
    lower, _ = lapack.dpotri(factor, lower=True)
    return lower + np.tril(lower, -1).T, 2 * float(np.log(np.diag(factor)).sum())


def learn_prior(blocks: Sequence[Floats], targets: Floats) -> Prior:
    """Block weights and noise that maximise the evidence, held near an even split.

    With the overall scale of the n x m targets Y profiled out, it minimises

        n m log trace(Y' K^-1 Y) + m log det K + |log weights - log start|^2 / spread^2
    """
    count, outputs = targets.shape
    flat = np.stack([(block @ block.T).ravel() for block in blocks]).astype(np.float64)
    start = np.log([*Prior.even(len(blocks)).block_weights, PRIOR_NOISE])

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
    rows: Floats,
    targets: Floats,
    weights: Floats,
    noise: float,
    nuisance: Floats,
    nuisance_weight: float,
) -> tuple[Floats, Floats]:
    """The layer W and the bias b that minimise

        sum_i weight_i |x_i W + b - y_i|^2 + nuisance_weight |D W|^2 + noise (|W|^2 + |b|^2)

    where the rows of D are changes in the features that should not change a score.
    """
    roots = np.sqrt(np.append(weights, np.full(len(nuisance), nuisance_weight)))[:, None]
    intercept = np.arange(len(roots)) < len(rows)
    design = np.column_stack([np.vstack([rows, nuisance]), intercept])
    design *= roots.astype(design.dtype)
    wanted = roots * np.vstack([targets, np.zeros((len(nuisance), targets.shape[1]))])
    count, width = design.shape
    if count <= width:
        kernel = design @ design.T + noise * np.eye(count)
        layer = design.T @ linalg.cho_solve(linalg.cho_factor(kernel), wanted).astype(design.dtype)
    else:
        # Sums over many rows need double precision, and a few thousand at a time bound its memory.
        gram, moments = noise * np.eye(width), np.zeros((width, targets.shape[1]))
        for start in range(0, count, CHUNK):
            part = design[start : start + CHUNK].astype(np.float64)
            gram += part.T @ part
            moments += part.T @ wanted[start : start + CHUNK]
        layer = linalg.cho_solve(linalg.cho_factor(gram), moments)
    return layer[:-1], layer[-1]
