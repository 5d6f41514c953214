"""What more labels should bring. It needs no audit photos, so it may guide decisions."""

from dataclasses import dataclass

from active_learning.arrays import Floats
from active_learning.metrics import Estimate

MORE = 100
# The usual, lowest and highest power. Errors between neighbouring grades fade more slowly.
# They and the luck span the learning curves of the benchmark sets, without their test photos.
DECAY_IF_ORDERED, DECAY_IF_UNORDERED = (0.25, 0.1, 0.5), (0.8, 0.3, 2.5)
LUCK = 0.02
WORTHWHILE = 0.01


@dataclass(frozen=True)
class Forecast:
    more: int
    gain: Estimate
    """In accuracy, as a share."""
    stop: bool


def forecast(probabilities: Floats, labelled: int, ordered: bool, more: int = MORE) -> Forecast:
    """From the head's probabilities on the unlabelled pool.

    Calibrated confidence gives today's error, which then falls as a power of the label count
    (Cortes et al. 1994):

        gain = error * (1 - (labelled / (labelled + more)) ** decay)

    The range allows for other powers and for the luck of the batches.
    """
    more = min(more, len(probabilities))
    if not more:
        return Forecast(0, Estimate(0, 0, 0), stop=True)
    error = 1 - float(probabilities.max(axis=1).mean())
    ratio = labelled / (labelled + more)
    decays = DECAY_IF_ORDERED if ordered else DECAY_IF_UNORDERED
    value, low, high = (error * (1 - ratio**decay) for decay in decays)
    # A few labels can leave the head confident only because it has not met every class.
    stop = value < WORTHWHILE and labelled >= 10 * probabilities.shape[1] + 40
    return Forecast(more, Estimate(value, low - LUCK, high + LUCK), stop)
