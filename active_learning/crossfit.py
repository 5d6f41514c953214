"""Held-out scores. Each comes from a fit that never saw the photo's group, in any of its steps."""

import warnings

import numpy as np

from active_learning.arrays import Ints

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
