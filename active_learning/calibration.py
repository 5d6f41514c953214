"""Turns scores on held-out photos into probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from active_learning.arrays import Floats, Ints


def fit_link(
    terms: Floats, labels: Ints, expected: Floats, spread: Floats, offset_spread: float
) -> tuple[Floats, Floats]:
    """Slopes and class offsets for `logits = terms @ slopes + offsets`. It minimises

        -sum_i log softmax(logits_i)[label_i] + |(values - expected) / spread|^2 / 2

    `terms` is photos x classes x terms. Gaussian priors keep the fit finite when classes are
    separable or unseen. The likelihood is conditional on the photo, so it does not need the
    labelled sample to have the pool's class shares.
    """
    _, classes, count = terms.shape
    truth = np.eye(classes)[labels]
    start = np.append(expected, np.zeros(classes))
    spreads = np.append(spread, np.full(classes, offset_spread))

    def loss(values: Floats) -> tuple[float, Floats]:
        logs = log_softmax(terms @ values[:count] + values[count:], axis=1)
        error = np.exp(logs) - truth
        offset = (values - start) / spreads
        slope = np.append(np.einsum("nc,nct->t", error, terms), error.sum(axis=0))
        return float(offset @ offset / 2 - (logs * truth).sum()), slope + offset / spreads

    # A negative slope would invert the scores, which a handful of held-out photos can suggest.
    bounds = [(0, None)] * count + [(None, None)] * classes
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return found[:count], found[count:]


def fit_sharpness(logits: Floats, labels: Ints) -> float:
    """One factor for all logits, held near 1: temperature scaling (Guo et al. 2017)."""
    slopes, _ = fit_link(logits[:, :, None], labels, np.ones(1), np.full(1, 0.3), 1e-3)
    return float(slopes[0])
