"""Training rows beyond the labelled ones: synthetic rare grades and guesses on the pool.

Each function returns rows, a class per row, and a weight per row.
"""

import numpy as np
from scipy import sparse

from active_learning.arrays import Floats, Ints, at_most
from active_learning.space import Space

Extra = tuple[Floats, Ints, Floats]
GUESSED_ROWS = 300
GUESS_WEIGHT = 0.2
NEIGHBOURS = 10


def adasyn(rows: Floats, labels: Ints, classes: int, seed: int) -> Extra:
    """Synthetic rows up to the largest class (He et al. 2008)."""
    from imblearn.over_sampling import ADASYN

    counts = np.bincount(labels, minlength=classes)
    made_rows, made_labels = [rows[:0]], [labels[:0]]
    for label in np.flatnonzero((counts > 1) & (counts < counts.max())):
        sampler = ADASYN(
            sampling_strategy={label: counts.max()},
            n_neighbors=min(5, counts[label] - 1),
            random_state=seed,
        )
        try:
            new_rows, new_labels = sampler.fit_resample(rows, labels)
        except RuntimeError, ValueError:
            continue  # ADASYN has nothing to add to a class that touches no other.
        made_rows.append(new_rows[len(rows) :])
        made_labels.append(new_labels[len(rows) :])
    made = np.concatenate(made_labels)
    return np.concatenate(made_rows), made, np.ones(len(made))


def surer_half(probabilities: Floats) -> Ints:
    """The more confident half of the rows of each predicted class."""
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    keep = np.zeros(len(predicted), bool)
    for label in np.unique(predicted):
        keep |= (predicted == label) & (confidence >= np.median(confidence[predicted == label]))
    return np.flatnonzero(keep)


def confident_guesses(space: Space, unlabelled: Ints, probabilities: Floats) -> Extra:
    kept = at_most(surer_half(probabilities), GUESSED_ROWS)
    guesses = probabilities[kept].argmax(axis=1)
    return space.scaled(unlabelled[kept]), guesses, np.full(len(kept), GUESS_WEIGHT)


def propagate(space: Space, beliefs: Floats, labelled: Ints) -> Floats:
    """Smooths class beliefs over the FAISS graph (Zhou et al. 2004), with labels held fixed."""
    count = len(space)
    _, found = space.index.neighbours(np.arange(count), NEIGHBOURS)
    links = found.shape[1]
    graph = sparse.csr_array(
        (np.full(found.size, 1 / links), found.ravel(), np.arange(count + 1) * links),
        shape=(count, count),
    )
    smoothed = beliefs
    for _ in range(5):
        smoothed = (beliefs + graph @ smoothed) / 2
        smoothed[labelled] = beliefs[labelled]
    return smoothed
