"""Decision rules: a photo's label is `argmax(probabilities @ rule)`."""

import numpy as np

from active_learning.arrays import Bools, Floats, Ints

UNSEEN_THRESHOLD = 100.0
"""No probability reaches it, so a class that has no label is never named."""
ROUNDS = 40


def decide(probabilities: Floats, rule: Floats) -> Ints:
    labels: Ints = (probabilities @ rule).argmax(axis=1)
    return labels


def macro_f1_rule(probabilities: Floats, seen: Bools) -> Floats:
    """The rule with the best expected macro-F1 on a pool.

    With F1 = 2 hits / (true + predicted), naming one more photo of probability p changes it by

        2 (p - F1 / 2) / (true + predicted)

    (Lipton et al. 2014 derive the threshold of F1 / 2). The rule is the fixed point of these gains.
    Where photos have much the same probabilities, they all change class at once and the search
    swings. So its steps shrink, and the best rule on the way is kept.
    """
    classes = len(seen)
    expected = probabilities.sum(axis=0)
    gain, threshold = np.ones(classes), np.where(seen, 0.0, UNSEEN_THRESHOLD)
    tried = []
    for number in range(ROUNDS):
        predicted = np.eye(classes)[(probabilities * gain - threshold).argmax(axis=1)]
        size = expected + predicted.sum(axis=0) + 1
        half_f1 = (predicted * probabilities).sum(axis=0) / size
        tried.append((half_f1.sum(), np.diag(gain) - threshold))
        step = 2 / (number + 4)
        gain = np.where(seen, gain + step * (size[seen].min() / size - gain), 1)
        threshold = np.where(seen, threshold + step * (gain * half_f1 - threshold), threshold)
    return max(tried, key=lambda one: one[0])[1]


def with_miss_cost(rule: Floats, misses: Bools, cost: float) -> Floats:
    """The rule when each of the `misses` (true class by row) costs `cost` ordinary errors."""
    gain = rule.diagonal() - rule.min(axis=0)
    costed: Floats = rule - (cost - 1) * gain[:, None] * misses
    return costed


def threshold_rule(thresholds: Floats, seen: Bools) -> Floats:
    """Names the class that passes its own threshold by the largest factor."""
    return np.diag(1 / thresholds) - np.where(seen, 0.0, UNSEEN_THRESHOLD)
