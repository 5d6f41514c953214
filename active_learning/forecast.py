"""What more labels should bring. It needs no audit photos, so it may guide decisions."""

from dataclasses import dataclass

from active_learning.arrays import Floats
from active_learning.metrics import Estimate

MORE = 100
DECAY = 0.3
DECAY_RANGE = (0.0, 0.8)
LUCK = 0.02
WORTHWHILE = 0.01


@dataclass(frozen=True)
class Forecast:
    more: int
    gain: Estimate
    """In accuracy, as a share."""
    stop: bool


def forecast(probabilities: Floats, labelled: int, more: int = MORE) -> Forecast:
    """From the head's probabilities on the unlabelled pool.

    Calibrated confidence gives today's error, which then falls as a power of the label count.
    The range allows for other powers and for the luck of the batches.
    """
    more = min(more, len(probabilities))
    if not more:
        return Forecast(0, Estimate(0, 0, 0), stop=True)
    error = 1 - float(probabilities.max(axis=1).mean())
    ratio = labelled / (labelled + more)
    value, low, high = (error * (1 - ratio**decay) for decay in (DECAY, *DECAY_RANGE))
    luck = LUCK * (error / 0.2) ** 0.5
    # A few labels can leave the head confident only because it has not met every class.
    stop = value < WORTHWHILE and labelled >= 10 * probabilities.shape[1] + 40
    return Forecast(more, Estimate(value, low - luck, high + luck), stop)
