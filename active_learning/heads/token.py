"""The plain head: balanced logistic regression on a transformer's class token.

Where classes differ by shape, as species do, the token alone can beat all blocks together.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from active_learning.arrays import Floats
from active_learning.heads.interface import Examples, Scorer

C = 30.0
"""As in scikit-learn, for tokens of about unit length: the usual best of a linear probe."""
ITERATIONS = 30


def applies(examples: Examples) -> bool:
    return examples.space.token is not None


def fit(examples: Examples) -> Scorer:
    """Minimises  sum_i w_i cross_entropy_i + |W|^2 / 2C,  with w_i inverse to its class's size.

    The tokens are centred and the classes balanced, so there is no intercept. That keeps the
    scores finite for a class that has no label yet.
    """
    space, labels, classes = examples.space, examples.labels, examples.options.classes
    block = space.blocks[space.token or 0]
    tokens = (space.features[examples.rows, block] - space.centre[block]) * space.scale[block]
    one_hot, counts = np.eye(classes)[labels], np.bincount(labels)
    weights = (len(labels) / np.count_nonzero(counts) / counts[labels])[:, None]

    def loss(flat: Floats) -> tuple[float, Floats]:
        layer = flat.reshape(-1, classes)
        logs = log_softmax(tokens @ layer.astype(np.float32), axis=1)
        gradient = tokens.T @ (weights * (np.exp(logs) - one_hot)).astype(np.float32) + layer / C
        return float(flat @ flat / (2 * C) - (weights * one_hot * logs).sum()), gradient.ravel()

    start = np.zeros(tokens.shape[1] * classes)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS})
    layer = np.zeros((len(space.centre), classes), np.float32)
    layer[block] = found.x.reshape(-1, classes) * space.scale[block, None]
    return Scorer(layer, -space.centre @ layer)
