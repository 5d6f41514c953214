"""The quick head: Bayesian ridge regression on all blocks of pooled features.

It scores the classes (one-hot targets) or, on an ordered scale, the grade.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from active_learning import extra_rows, ridge
from active_learning.arrays import Floats, at_most
from active_learning.heads.interface import Examples, Scorer

EVIDENCE_ROWS = 300
"""The evidence costs the cube of its rows, and more hardly move the blocks' weights."""
LIGHT_WEIGHT = 1.0
"""What all relit copies together weigh, against all labels."""
GUESS_SHARPNESS = 4
"""Turns the squared distance to each class's target into about calibrated logits."""


def applies_by_grade(examples: Examples) -> bool:
    return examples.options.ordered


def fit_grade(examples: Examples) -> Scorer:
    classes = examples.options.classes
    code = np.arange(classes)[:, None] - (classes - 1) / 2
    return _fit(examples, examples.centred_grades[:, None], code)


def fit_classes(examples: Examples) -> Scorer:
    code = np.eye(examples.options.classes) - 1 / examples.options.classes
    return _fit(examples, code[examples.labels], code)


def _fit(examples: Examples, targets: Floats, code: Floats) -> Scorer:
    """`code` holds each class's target, for the rows that are made up."""
    space, labels, options = examples.space, examples.labels, examples.options
    rows = space.scaled(examples.rows)
    prior = ridge.Prior.even(len(space.blocks))
    if len(np.unique(labels)) > 1:
        sample = at_most(np.arange(len(rows)), EVIDENCE_ROWS)
        prior = ridge.learn_prior([rows[sample, block] for block in space.blocks], targets[sample])
    weights = np.ones(len(rows))
    if options.balance == "weights":
        weights /= np.bincount(labels)[labels]
        weights /= weights.mean()
    extras = []
    if options.balance == "adasyn":
        extras.append(extra_rows.adasyn(rows, labels, options.classes, seed=0))
    if options.pool_use != "none" and len(examples.unlabelled):
        extras.append(_guesses(examples, rows, targets, code, prior))
    for made, made_labels, made_weights in extras:
        rows, targets = np.vstack([rows, made]), np.vstack([targets, code[made_labels]])
        weights = np.append(weights, made_weights)
    return _solved(examples, rows, targets, weights, prior)


def _solved(
    examples: Examples, rows: Floats, targets: Floats, weights: Floats, prior: ridge.Prior
) -> Scorer:
    space = examples.space
    stretch = space.stretch(prior.block_weights)
    # A change of light should change no score: each is a row with the target 0 and no intercept.
    light_weight = LIGHT_WEIGHT * len(examples.rows) / max(len(space.relighting), 1)
    layer, bias = ridge.solve(
        rows * stretch, targets, weights, prior.noise, space.relighting * stretch, light_weight
    )
    layer = layer * (stretch * space.scale)[:, None]
    return Scorer(layer.astype(np.float32), bias - space.centre @ layer, prior=prior)


def _guesses(
    examples: Examples, rows: Floats, targets: Floats, code: Floats, prior: ridge.Prior
) -> extra_rows.Extra:
    """Pseudo-labels from a fit on these examples alone, so no held-out label is in them."""
    space, unlabelled = examples.space, examples.unlabelled
    teacher = _solved(examples, rows, targets, np.ones(len(rows)), prior)
    scores = teacher.scores(space, None, np.arange(len(space)))
    beliefs = softmax(-GUESS_SHARPNESS * cdist(scores, code, "sqeuclidean"), axis=1)
    if examples.options.pool_use == "propagation":
        beliefs[examples.rows] = np.eye(len(code))[examples.labels]
        beliefs = extra_rows.propagate(space, beliefs, examples.rows)
    return extra_rows.confident_guesses(space, unlabelled, beliefs[unlabelled])
