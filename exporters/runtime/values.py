"""A number and its range, from the probabilities of a numeric scale's bands."""

from typing import Any, Sequence

import numpy as np

Array = Any

QUANTILES = (0.5, 0.025, 0.975)


def value_and_range(probabilities: Array, edges: Sequence[float], unit: str) -> Array:
    """Photos x 3: the median, and the 2.5% and 97.5% points. Counts are whole numbers.

    Band k runs from `edges[k]` to `edges[k + 1]`. Bands widen as they rise, so each one's
    probability is spread evenly in log(1 + value). With F the cumulative probability, quantile q
    lies in the first band with F[k] >= q, a share (q - F[k - 1]) / p[k] of the way across it.
    """
    probabilities = np.asarray(probabilities, np.float64).reshape(-1, len(edges) - 1)
    cumulative = np.cumsum(probabilities, axis=1)
    wanted = cumulative[:, -1:] * QUANTILES
    band = (cumulative[:, None, :] < wanted[:, :, None]).sum(axis=2)
    rows = np.arange(len(probabilities))[:, None]
    across = 1 - (cumulative[rows, band] - wanted) / probabilities[rows, band]
    logs = np.log1p(np.asarray(edges, np.float64))
    values = np.expm1(logs[band] + across * (logs[band + 1] - logs[band]))
    # A band whose bound is 0 gives exactly 0: it has no width, or for a count ends at 0.5.
    return np.round(values) if unit == "count" else values
