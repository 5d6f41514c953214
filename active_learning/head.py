"""The quick head: calibrated class probabilities from a few labels, in a fraction of a second.

Ridge regression scores the classes and, on an ordered scale, the grade. Scores on held-out
groups then fit an adjacent-category logit (ordered) or a tempered softmax (unordered). Both
fold into one linear layer, so Grad-CAM and export see a plain linear head.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from active_learning import extra_rows, ridge
from active_learning.arrays import Floats, Ints, at_most
from active_learning.calibration import fit_link
from active_learning.classifier import Classifier
from active_learning.decision import macro_f1_rule
from active_learning.space import SCALING_SAMPLE, Space

Balance = Literal["rule", "weights", "adasyn"]
PoolUse = Literal["none", "pseudo-labels", "propagation"]
EVIDENCE_ROWS = 400
FOLDS = 5
POOL_HELPS_BELOW = 250
MOST_SHARPENING = 1.4


@dataclass(frozen=True)
class HeadOptions:
    classes: int
    ordered: bool
    balance: Balance = "rule"
    pool_use: PoolUse = "pseudo-labels"


@dataclass(frozen=True)
class Head(Classifier):
    prior: ridge.Prior
    held_out: Floats
    """Probabilities for each labelled photo from a fit without its group."""


def fit_head(
    space: Space, rows: Ints, labels: Ints, groups: Ints, options: HeadOptions, seed: int = 0
) -> Head:
    """Fits on `rows` of the space. `groups` has an entry for every row of the space."""
    classes = options.classes
    if not len(rows) or len(rows) != len(labels):
        raise ValueError(f"rows and labels must pair up; got {len(rows)} and {len(labels)}")
    if labels.min() < 0 or labels.max() >= classes:
        raise ValueError(f"labels must be 0 to {classes - 1}; got {np.unique(labels)}")
    fit = _Fit(space, rows, labels, groups, options, seed)
    coefficients, held_out = fit.cross_validated()
    weights, bias, held_out_logits = fit.calibrated(coefficients, held_out)
    if options.pool_use != "none" and len(rows) < min(len(space), POOL_HELPS_BELOW):
        beliefs = softmax(space.features @ weights + bias, axis=1)
        weights, bias, _ = fit.calibrated(fit.with_guesses(coefficients, beliefs), held_out)
    shares = softmax(held_out_logits, axis=1)
    sample = at_most(np.arange(len(space)), SCALING_SAMPLE)
    logits = space.features[sample] @ weights + bias
    # Picking collects the photos that the model gets wrong, so a link fitted on them is too
    # timid for the others. How much surer it is of the pool shows by how much.
    hard = shares.max(axis=1).mean()
    usual = np.where(np.isin(sample, rows), hard, softmax(logits, axis=1).max(axis=1)).mean()
    sharpen = float(np.clip((usual / hard) ** (2 if options.ordered else 1), 1, MOST_SHARPENING))
    seen = np.bincount(labels, minlength=classes) > 0
    rule = macro_f1_rule(softmax(sharpen * logits, axis=1), seen)
    return Head(sharpen * weights, sharpen * bias, rule, fit.priors[0], shares)


class _Fit:
    """One fit's working state. A channel is one way to score a photo: by grade, or by class."""

    def __init__(
        self, space: Space, rows: Ints, labels: Ints, groups: Ints, options: HeadOptions, seed: int
    ) -> None:
        self.space, self.rows, self.labels, self.groups = space, rows, labels, groups
        self.options, self.seed = options, seed
        self.scaled = space.scaled(rows)
        classes = options.classes
        self.shares = np.eye(classes)[labels]
        by_grade = np.arange(classes)[:, None] - (classes - 1) / 2
        by_class = np.eye(classes) - 1 / classes
        # A channel's code maps class shares to its targets.
        self.codes = [by_grade, by_class] if options.ordered else [by_class]
        self.priors = self._learn_priors()

    def _learn_priors(self) -> list[ridge.Prior]:
        if len(np.unique(self.labels)) < 2:
            return [ridge.Prior.even(len(self.space.blocks))] * len(self.codes)
        sample = at_most(np.arange(len(self.rows)), EVIDENCE_ROWS, self.seed)
        parts = [self.scaled[sample, block].astype(np.float64) for block in self.space.blocks]
        grams = np.stack([part @ part.T for part in parts])
        return [ridge.learn_prior(grams, self.shares[sample] @ code) for code in self.codes]

    def cross_validated(self) -> tuple[list[Floats], list[Floats]]:
        """Each channel's coefficients on all labels, and its scores on held-out groups."""
        everything = np.arange(len(self.rows))
        own_groups = np.unique(self.groups[self.rows], return_inverse=True)[1]
        if self.options.balance != "adasyn" or own_groups.max() == 0:
            return self._solve(everything, [])
        # Synthetic rows depend on the labels, so they are made anew inside each training fold.
        folds = np.random.default_rng(self.seed).permutation(own_groups.max() + 1)[own_groups]
        folds %= FOLDS
        held_out = [np.zeros((len(self.rows), code.shape[1])) for code in self.codes]
        for fold in np.unique(folds):
            train = everything[folds != fold]
            solved, _ = self._solve(train, self._synthetic(train))
            for scores, coefficients in zip(held_out, solved, strict=True):
                scores[folds == fold] = self.scaled[folds == fold] @ coefficients[:-1]
                scores[folds == fold] += coefficients[-1]
        return self._solve(everything, self._synthetic(everything))[0], held_out

    def _solve(
        self, train: Ints, extra: list[extra_rows.Extra]
    ) -> tuple[list[Floats], list[Floats]]:
        weights = np.ones(len(train))
        if self.options.balance == "weights":
            weights /= np.bincount(self.labels[train])[self.labels[train]]
            weights /= weights.mean()
        parts = [(self.scaled[train], self.shares[train], weights), *extra]
        rows, shares, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
        groups = np.append(self.groups[self.rows[train]], -1 - np.arange(len(rows) - len(train)))
        solved, held_out = [], []
        for code, prior in zip(self.codes, self.priors, strict=True):
            stretch = self.space.stretch(prior.block_weights)
            coefficients, scores = ridge.solve(
                rows * stretch, shares @ code, weights, prior.noise, groups
            )
            coefficients[:-1] *= stretch[:, None]
            solved.append(coefficients)
            held_out.append(scores[: len(train)])
        return solved, held_out

    def _synthetic(self, train: Ints) -> list[extra_rows.Extra]:
        rows, labels = self.scaled[train], self.labels[train]
        return [extra_rows.adasyn(rows, labels, self.options.classes, self.seed)]

    def with_guesses(self, plain: list[Floats], beliefs: Floats) -> list[Floats]:
        """Refits with guesses about the pool, at the scale of the `plain` fit.

        Guesses echo the labels, so no held-out score of this fit is fair. At the same scale
        the plain fit's calibration holds for it too.
        """
        if self.options.pool_use == "propagation":
            beliefs[self.rows] = self.shares
            beliefs = extra_rows.propagate(self.space, beliefs, self.rows)
        unlabelled = np.setdiff1d(np.arange(len(self.space)), self.rows)
        guesses = extra_rows.confident_guesses(self.space, unlabelled, beliefs[unlabelled])
        everything = np.arange(len(self.rows))
        synthetic = self._synthetic(everything) if self.options.balance == "adasyn" else []
        solved, _ = self._solve(everything, [guesses, *synthetic])
        sample = self.space.scaled(at_most(unlabelled, extra_rows.GUESSED_ROWS))
        for new, old in zip(solved, plain, strict=True):
            spreads = [(sample @ layer[:-1]).std() + 1e-9 for layer in (old, new)]
            new *= spreads[0] / spreads[1]
            new[-1] = old[-1]  # The space is centred, so this is the pool's mean score.
        return solved

    def calibrated(
        self, solved: list[Floats], held_out: list[Floats]
    ) -> tuple[Floats, Floats, Floats]:
        """The linear layer on unscaled features, and the held-out logits."""
        terms = _link_terms(self.options)
        scores = np.stack([held_out[t.channel] @ t.code + t.shift for t in terms], axis=2)
        slopes, offsets = fit_link(
            scores,
            self.labels,
            np.array([term.expected for term in terms]),
            np.array([term.spread for term in terms]),
            offset_spread=1.5 if self.options.ordered else 0.5,
        )
        layer = np.stack([solved[term.channel] @ term.code for term in terms], axis=2) @ slopes
        weights = layer[:-1] * self.space.scale[:, None]
        shift = slopes @ np.array([term.shift for term in terms])
        bias = layer[-1] + shift + offsets - self.space.centre @ weights
        return weights.astype(np.float32), bias.astype(np.float32), scores @ slopes + offsets


class _Term(NamedTuple):
    """`scores @ code + shift` is a set of logits, whose slope has the given prior."""

    channel: int
    code: Floats
    shift: Floats
    expected: float
    spread: float


def _link_terms(options: HeadOptions) -> list[_Term]:
    classes = options.classes
    same, level = np.eye(classes), np.zeros(classes)
    if not options.ordered:
        return [_Term(0, same, level, 8, 5)]
    # Some boundaries between grades are sharper than others, and picking favours the blurred
    # ones. One slope for all would make the model unsure about the rest of the pool.
    steps = []
    for lower in range(classes - 1):
        above = (np.arange(classes) > lower) - 0.5
        steps.append(_Term(0, above[None], -(lower + 1 - classes / 2) * above, 1.5, 1.5))
    grades = np.arange(classes) - (classes - 1) / 2
    return [_Term(0, grades[None], -(grades**2) / 2, 2, 2), *steps, _Term(1, same, level, 1, 2)]
