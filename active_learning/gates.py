"""Whether held-out labels show one model to be better, or worse, than another."""

import numpy as np

from active_learning import metrics
from active_learning.arrays import Floats, Ints
from active_learning.metrics import Estimate

LEAST_PROBABILITY = 1e-4
"""One confident error must not decide a comparison."""
LEAST_GAIN = 0.01


def log_loss_gain(new: Floats, old: Floats, labels: Ints, groups: Ints) -> Estimate:
    """How much lower the log loss of the `new` probabilities is, paired by photo."""
    rows = np.arange(len(labels))
    new_logs, old_logs = (np.log(one[rows, labels] + LEAST_PROBABILITY) for one in (new, old))
    return metrics.paired_mean(new_logs - old_logs, groups)


def wins(gain: Estimate, in_use: bool) -> bool:
    """A part of a model must win clearly to get in, and then only has to stay ahead."""
    return gain.value > 0 if in_use else gain.low > 0 and gain.value > LEAST_GAIN


def regressions(
    truth: Ints, new: Ints, old: Ints, groups: Ints, classes: int, missed: metrics.Metric | None
) -> tuple[Estimate, Estimate | None]:
    """The paired changes in macro-F1 and in missed infestations."""
    compared = (truth, new, old, groups, classes)
    f1 = metrics.difference(metrics.macro_f1, *compared)
    return f1, metrics.difference(missed, *compared) if missed else None


def shown_worse(f1: Estimate, missed: Estimate | None, margin: float) -> bool:
    """A refit on more labels is usually better, so it is refused only on clear evidence."""
    return f1.high < -margin or (missed is not None and missed.low > margin)
