"""Held-out scores. Each comes from a fit that never saw the photo's group, in any of its steps."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from active_learning.arrays import Floats, Ints

FOLDS = 5


def grouped_folds(labels: Ints, groups: Ints, folds: int = FOLDS, seed: int = 0) -> list[Ints]:
    """The rows of each fold. No group is split, and each fold gets its share of each class."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    folds = min(folds, len(np.unique(groups)))
    if folds < 2:
        return []
    kind = StratifiedGroupKFold if np.bincount(labels).max() >= folds else GroupKFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A rare class may have fewer photos than there are folds.
        splits = kind(folds, shuffle=True, random_state=seed).split(labels, labels, groups)
        return [held for _, held in splits if len(held)]


class CrossFit[Fit]:
    """Runs a whole fitting procedure without some folds, and scores those folds with the result.

    `fit` takes the rows to learn from, and `score` a fit and the rows to score.
    """

    def __init__(
        self,
        fit: Callable[[Ints], Fit],
        score: Callable[[Fit, Ints], Floats],
        folds: Sequence[Ints],
        count: int,
    ) -> None:
        self._fit, self._score, self.folds, self._count = fit, score, folds, count
        self._fits: dict[frozenset[int], Fit] = {}

    def without(self, *folds: int) -> Fit:
        if (key := frozenset(folds)) not in self._fits:
            kept = np.ones(self._count, bool)
            for fold in folds:
                kept[self.folds[fold]] = False
            self._fits[key] = self._fit(np.flatnonzero(kept))
        return self._fits[key]

    def out_of_fold(self, outer: int | None = None) -> Floats:
        """A score for each row, and NaN where there is none.

        With `outer`, that fold is neither scored nor learnt from. Whatever is then fitted on the
        scores can still be judged on it, which is nested cross-validation (Varma and Simon 2006).
        """
        left_out = [] if outer is None else [outer]
        parts = [
            (rows, self._score(self.without(fold, *left_out), rows))
            for fold, rows in enumerate(self.folds)
            if fold != outer
        ]
        scores = np.full((self._count, parts[0][1].shape[1]), np.nan)
        for rows, part in parts:
            scores[rows] = part
        return scores
