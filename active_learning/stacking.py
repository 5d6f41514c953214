"""Weighs the heads by their held-out scores, and turns them into probabilities.

This is stacked generalisation (Wolpert 1992) with a multinomial logit as the link:

    logit_k = offset_k + sum over terms of slope * term_k

A head that scores classes gives one term: its scores. A head that gives a grade g gives
k g - k^2 / 2, which is the adjacent-category logit (Agresti 2010) and the log likelihood of a
Gaussian round g. Everything is linear in the heads' scores, so the result is one layer.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from active_learning.arrays import Floats, Ints, at_most
from active_learning.calibration import fit_link
from active_learning.classifier import Classifier
from active_learning.crossfit import CrossFit, grouped_folds
from active_learning.decision import decide, macro_f1_rule
from active_learning.heads import HEADS
from active_learning.heads.interface import Examples, Scorer
from active_learning.patches import Meter

# Priors of the link, chosen on the benchmark sets without their test photos.
GRADE_SLOPE, GRADE_SPREAD = 2.0, 2.0
BOUNDARY_SLOPE, BOUNDARY_SPREAD = 1.5, 0.7
OFFSET_SPREAD_IF_ORDERED, OFFSET_SPREAD_IF_UNORDERED = 1.5, 0.5
CLASS_SCORES_IF_ORDERED = 0.1
"""Beside grades, scores by class start with this share of their usual weight."""
LEAST_WEIGHT = 0.15
"""A head with less of the grade is left out, and then neither costs time nor explains anything."""
MOST_SHARPENING = 1.4
MODERATING_LABELS = 20
SURVEYED_ROWS = 3000


def fold_count(labels: int) -> int:
    """Few labels need small folds, or the held-out fits would be much worse than the real one."""
    return 6 if labels <= 200 else 4 if labels <= 1000 else 3


def moderation(labels: int) -> float:
    """A link that was fitted on few labels is itself in doubt, so its logits are shrunk by

        1 / sqrt(1 + c / labels)

    That is MacKay's (1992) moderated output, for a variance that falls as 1 / labels.
    """
    return float((1 + MODERATING_LABELS / labels) ** -0.5)


@dataclass(frozen=True)
class _Term:
    """`scores @ code + shift` is a set of logits, whose slope has a Gaussian prior."""

    code: Floats
    shift: Floats
    usual: float
    spread: float


class Stack:
    """Fits at once what it takes to predict. Held-out probabilities are computed on demand."""

    def __init__(self, examples: Examples) -> None:
        labels, classes = examples.labels, examples.options.classes
        if not len(labels) or len(labels) != len(examples.rows):
            raise ValueError(
                f"rows and labels must pair up; got {len(examples.rows)} and {len(labels)}"
            )
        if labels.min() < 0 or labels.max() >= classes:
            raise ValueError(f"labels must be 0 to {classes - 1}; got {np.unique(labels)}")
        self.examples = examples
        self.names = [name for name in examples.options.heads if HEADS[name].applies(examples)]
        self._heads = [HEADS[name] for name in self.names]
        widths = [1 if head.by_grade else classes for head in self._heads]
        # Multiplying the scores of all heads by one of these picks out that head's.
        self._columns = np.split(np.eye(sum(widths)), np.cumsum(widths)[:-1], axis=1)
        folds = grouped_folds(labels, examples.groups[examples.rows], fold_count(len(labels)))
        self._crossfit = CrossFit(self._fit_heads, self._score, folds, len(labels))
        self.scorers = self._crossfit.without()
        self._out_of_fold = np.full((len(labels), sum(widths)), np.nan)
        if folds:
            self._out_of_fold = self._crossfit.out_of_fold()
        link, offsets = self._link(self._out_of_fold)
        joined = self._joined(link, offsets)
        self.surveyed = at_most(np.arange(len(examples.space)), SURVEYED_ROWS)
        logits = joined.scores(examples.space, examples.patches, self.surveyed)
        factor = self._sharpening(logits, self._out_of_fold @ link + offsets)
        factor *= moderation(len(labels))
        self.surveyed_probabilities: Floats = softmax(factor * logits, axis=1)
        rule = macro_f1_rule(self.surveyed_probabilities, np.isin(range(classes), labels))
        weights, bias = ((factor * one).astype(np.float32) for one in (joined.weights, joined.bias))
        self.classifier = Classifier(weights, bias, rule)
        self.meter = joined.meter and replace(joined.meter, slopes=factor * joined.meter.slopes)

    def probabilities(self, features: Floats, measures: Floats | None = None) -> Floats:
        """`measures` are the meter's, if there is one."""
        logits = self.classifier.logits(features).astype(np.float64)
        if self.meter:
            assert measures is not None
            logits += measures[:, None] * self.meter.slopes
        found: Floats = softmax(logits, axis=1)
        return found

    def decide(self, probabilities: Floats) -> Ints:
        return decide(probabilities, self.classifier.rule)

    @cached_property
    def held_out(self) -> Floats:
        """Each label's probabilities from heads and a link that never saw its fold, or NaN."""
        found = np.full((len(self.examples.rows), self.examples.options.classes), np.nan)
        if len(self._crossfit.folds) < 3:
            return found
        for number, fold in enumerate(self._crossfit.folds):
            link, offsets = self._link(self._crossfit.out_of_fold(outer=number))
            logits = self._out_of_fold[fold] @ link + offsets
            found[fold] = softmax(moderation(len(found) - len(fold)) * logits, axis=1)
        return found

    @property
    def committee(self) -> list[Meter]:
        """The meters that were each fitted without one fold."""
        fits = (self._crossfit.without(fold) for fold in range(len(self._crossfit.folds)))
        return [one.meter for scorers in fits for one in scorers if one.meter]

    def _fit_heads(self, kept: Ints) -> list[Scorer]:
        examples = self.examples.only(kept)
        return [head.fit(examples) for head in self._heads]

    def _score(self, scorers: list[Scorer], places: Ints) -> Floats:
        space, patches, rows = self.examples.space, self.examples.patches, self.examples.rows
        return np.hstack([one.scores(space, patches, rows[places]) for one in scorers])

    def _link(self, scores: Floats) -> tuple[Floats, Floats]:
        """A layer from the heads' scores to logits, fitted on the rows that have scores."""
        options = self.examples.options
        grades = np.arange(options.classes) - (options.classes - 1) / 2
        by_class, by_grade = [], []
        for head, own in zip(self._heads, self._columns, strict=True):
            if head.by_grade:
                by_grade.append((head, own))
            else:
                share = CLASS_SCORES_IF_ORDERED if options.ordered else 1
                by_class.append(
                    _Term(own, 0 * grades, share * head.usual_slope, share * head.spread)
                )
        if not by_grade:
            return self._fitted(by_class, scores)[1:]

        # First the heads that give a grade are joined into one grade.
        terms = [
            _Term(own * grades, -(grades**2) / 2, head.usual_slope, head.spread)
            for head, own in by_grade
        ]
        slopes = self._fitted(terms, scores)[0] + 1e-6
        weights = np.where(slopes < LEAST_WEIGHT * slopes.sum(), 0, slopes)
        grade = np.average([own for _, own in by_grade], axis=0, weights=weights)
        terms = [_Term(grade * grades, -(grades**2) / 2, GRADE_SLOPE, GRADE_SPREAD)]
        # Some boundaries between grades are sharper than others, and picking favours the blurred
        # ones. One slope for all would make the model unsure about the rest of the pool.
        for lower in range(options.classes - 1):
            above, boundary = (np.arange(options.classes) > lower) - 0.5, grades[lower] + 0.5
            terms.append(_Term(grade * above, -boundary * above, BOUNDARY_SLOPE, BOUNDARY_SPREAD))
        return self._fitted([*terms, *by_class], scores)[1:]

    def _fitted(self, terms: list[_Term], scores: Floats) -> tuple[Floats, Floats, Floats]:
        """The terms' slopes, and the layer and the offsets that they make."""
        known, ordered = ~np.isnan(scores[:, 0]), self.examples.options.ordered
        slopes, offsets = fit_link(
            np.stack([scores[known] @ term.code + term.shift for term in terms], axis=2),
            self.examples.labels[known],
            np.array([term.usual for term in terms]),
            np.array([term.spread for term in terms]),
            OFFSET_SPREAD_IF_ORDERED if ordered else OFFSET_SPREAD_IF_UNORDERED,
        )
        layer = np.tensordot(slopes, [term.code for term in terms], 1)
        return slopes, layer, offsets + slopes @ np.array([term.shift for term in terms])

    def _joined(self, link: Floats, offsets: Floats) -> Scorer:
        """The heads and the link as one."""
        parts = np.split(link, np.cumsum([len(one.bias) for one in self.scorers])[:-1])
        weights, bias, meter = 0 * self.scorers[0].weights @ parts[0], offsets, None
        for scorer, part in zip(self.scorers, parts, strict=True):
            weights, bias = weights + scorer.weights @ part, bias + scorer.bias @ part
            if scorer.meter and part.any():
                meter = replace(scorer.meter, slopes=scorer.meter.slopes @ part)
        return Scorer(weights.astype(np.float32), bias, meter)

    def _sharpening(self, logits: Floats, out_of_fold: Floats) -> float:
        """Picking collects the photos that the model gets wrong, so a link that was fitted on
        them is too timid for the others. How much surer it is of the pool shows by how much.
        """
        others = ~np.isin(self.surveyed, self.examples.rows)
        if np.isnan(out_of_fold).any() or not others.any():
            return 1.0
        hard = softmax(out_of_fold, axis=1).max(axis=1).mean()
        usual = np.where(others, softmax(logits, axis=1).max(axis=1), hard).mean()
        power = 2 if self.examples.options.ordered else 1
        return float(np.clip((usual / hard) ** power, 1, MOST_SHARPENING))
