"""Mean average precision as COCO defines it, for one class, and the best threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from active_learning.arrays import Bools, Floats, Ints
from active_learning.metrics import Estimate
from exporters.runtime.detection import overlaps

OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
DRAWS = 300


@dataclass(frozen=True)
class Matches:
    """Every box that was found, the best score first."""

    scores: Floats
    photo: Ints
    hits: Bools
    """Overlap thresholds x boxes."""
    true: Ints
    """The number of true boxes in each photo."""

    @classmethod
    def of(cls, found: Sequence[Floats], truth: Sequence[Floats]) -> Matches:
        scores = np.concatenate([boxes[:, 4] for boxes in found])
        photo = np.repeat(np.arange(len(found)), list(map(len, found)))
        hits = np.hstack([_hits(*pair) for pair in zip(found, truth, strict=True)])
        order = np.argsort(-scores, kind="stable")
        return cls(scores[order], photo[order], hits[:, order], np.array(list(map(len, truth))))

    def _precisions(self, weights: Floats) -> Floats:
        """Average precision at each overlap, with a weight for each photo."""
        right = np.cumsum(self.hits * weights[self.photo], axis=1)
        precision = right / np.cumsum(weights[self.photo])
        best = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        recall = right / (float(weights @ self.true) or 1)
        rows = zip(best, recall, strict=True)
        return np.array([np.append(p, 0)[np.searchsorted(r, RECALLS)].mean() for p, r in rows])

    def mean_average_precision(self, groups: Ints) -> tuple[Estimate, Estimate]:
        """At an overlap of 0.5, and averaged from 0.5 to 0.95; intervals resample groups."""
        weights = np.random.default_rng(0).exponential(size=(DRAWS, groups.max() + 1))[:, groups]
        value = self._precisions(np.ones(len(groups)))
        draws = np.array([self._precisions(row) for row in weights])
        overall = Estimate.around(float(value.mean()), draws.mean(1))
        return Estimate.around(value[0], draws[:, 0]), overall

    def best_threshold(self) -> float | None:
        """With the best F1 at an overlap of 0.5; midway to the next score, for a margin."""
        f1 = np.cumsum(self.hits[0]) / (np.arange(1, len(self.scores) + 1) + self.true.sum())
        return float(np.append(self.scores, 0)[f1.argmax() :][:2].mean()) if f1.any() else None


def _hits(found: Floats, truth: Floats) -> Bools:
    """Each true box goes to the best-scoring box that overlaps it enough."""
    hits = np.zeros((len(OVERLAPS), len(found)), bool)
    free = np.ones((len(OVERLAPS), len(truth)), bool)
    for number, row in enumerate(overlaps(found, truth) if len(truth) else []):
        open_to = row * free
        hits[:, number] = hit = open_to.max(axis=1) >= OVERLAPS
        free[hit, open_to.argmax(axis=1)[hit]] = False
    return hits
