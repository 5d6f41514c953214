"""The grouped folds of a training set."""

import numpy as np

from active_learning.arrays import numbered
from active_learning.crossfit import FOLDS, grouped_folds
from workbench.store.splits import TrainingSet


def fold_groups(training: TrainingSet, count: int = FOLDS) -> list[set[str | None]]:
    """The labelled groups of each fold, which has its share of each class."""
    photos = training.labelled
    labels = np.array([training.labels[photo.id] for photo in photos])
    folds = grouped_folds(
        labels, numbered(photo.group_id for photo in photos), count, training.seed
    )
    return [{photos[row].group_id for row in fold} for fold in folds]
