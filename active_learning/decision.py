"""Decision rules: a photo's label is `argmax(probabilities @ rule)`."""

import numpy as np

from active_learning.arrays import Bools, Floats, Ints

UNSEEN_TOLL = 100.0


def decide(probabilities: Floats, rule: Floats) -> Ints:
    labels: Ints = (probabilities @ rule).argmax(axis=1)
    return labels


def macro_f1_rule(probabilities: Floats, seen: Bools) -> Floats:
    """The rule with the best expected macro-F1 on a pool; it never names an unseen class.

    Calling one more photo class c changes that class's F1 by (2p - F1) / (true + called), so
    the rule is the fixed point of those gains.
    """
    classes = len(seen)
    expected = probabilities.sum(axis=0)
    gain, toll = np.ones(classes), np.where(seen, 0.0, UNSEEN_TOLL)
    for _ in range(15):
        called = np.eye(classes)[(probabilities * gain - toll).argmax(axis=1)]
        size = expected + called.sum(axis=0) + 1
        half_f1 = (called * probabilities).sum(axis=0) / size
        gain = np.where(seen, (gain + size[seen].min() / size) / 2, 1)
        toll = np.where(seen, (toll + gain * half_f1) / 2, toll)
    return np.diag(gain) - toll


def with_miss_cost(rule: Floats, misses: Bools, cost: float) -> Floats:
    """The rule when each of the `misses` (true class by row) costs `cost` ordinary errors."""
    gain = rule.diagonal() - rule.min(axis=0)
    costed: Floats = rule - (cost - 1) * gain[:, None] * misses
    return costed


def threshold_rule(thresholds: Floats, seen: Bools) -> Floats:
    """Names the class that passes its own threshold by the largest factor."""
    return np.diag(1 / thresholds) - np.where(seen, 0.0, UNSEEN_TOLL)
