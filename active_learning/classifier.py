"""From features to class probabilities: one linear layer, or what a recipe builds round it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from active_learning.arrays import Floats, Ints
from active_learning.decision import decide

CHUNK = 1024
NEVER = -30.0
"""The logit of a class that an expert may not name."""


class Maths(NamedTuple):
    """With torch's functions and tensors, the same code traces into an exported graph."""

    softmax: Callable[[Any], Any]
    """Over the last axis."""
    log: Callable[[Any], Any]


NUMPY = Maths(partial(softmax, axis=-1), np.log)


@dataclass(frozen=True)
class Classifier:
    """Layers on unscaled features, and the rule that turns their probabilities into a label.

    A last layer with more outputs than classes is a mixture of experts: for each expert, its
    class logits and then the logit of its vote.
    """

    weights: Floats
    bias: Floats
    rule: Floats
    hidden_weights: Floats | None = field(default=None, kw_only=True)
    hidden_bias: Floats | None = field(default=None, kw_only=True)

    @property
    def experts(self) -> int:
        """0 unless it is a mixture."""
        return len(self.bias) // (len(self.rule) + 1)

    def scores(self, features: Any, maths: Maths = NUMPY) -> Any:
        """Logits for one batch."""
        outputs = self._last_inputs(features) @ self.weights + self.bias
        if not self.experts:
            return outputs
        votes, opinions = self._mixture(outputs, maths)
        return maths.log((votes * opinions).sum(1) + 1e-20)

    def slopes(self, features: Any, maths: Maths = NUMPY) -> Any:
        """The logits' gradients, less what all classes share: photos x features x classes.

        A linear layer gives one matrix for all photos.
        """
        inputs, slopes = self._last_inputs(features), self.weights[None]
        if self.experts:
            votes, opinions = self._mixture(inputs @ self.weights + self.bias, maths)
            credit = votes * opinions / ((votes * opinions).sum(1)[:, None] + 1e-20)
            layers = self.weights.reshape(1, -1, self.experts, len(self.rule) + 1)
            own, vote = layers[..., :-1], layers[..., -1]
            shared = vote - (own * opinions[:, None]).sum(-1)
            slopes = ((own + shared[..., None]) * credit[:, None]).sum(2)
        if self.hidden_weights is not None:
            slopes = self.hidden_weights @ (slopes * (inputs > 0)[..., None])
        return slopes

    def _last_inputs(self, features: Any) -> Any:
        if self.hidden_weights is None:
            return features
        return (features @ self.hidden_weights + self.hidden_bias).clip(min=0)

    def _mixture(self, outputs: Any, maths: Maths) -> tuple[Any, Any]:
        outputs = outputs.reshape(-1, self.experts, len(self.rule) + 1)
        return maths.softmax(outputs[..., -1])[..., None], maths.softmax(outputs[..., :-1])

    def logits(self, features: Floats) -> Floats:
        chunks = np.array_split(features, len(features) // CHUNK + 1)
        return np.concatenate([self.scores(chunk) for chunk in chunks])

    def probabilities(self, features: Floats) -> Floats:
        shares: Floats = softmax(self.logits(features).astype(np.float64), axis=1)
        return shares

    def predict(self, features: Floats) -> Ints:
        return decide(self.probabilities(features), self.rule)


def mean_of_logits(members: Sequence[Classifier]) -> Classifier:
    """Of linear members, whose features lie side by side. It has the first one's rule."""
    weights = np.concatenate([member.weights for member in members]) / len(members)
    return Classifier(weights, np.mean([member.bias for member in members], 0), members[0].rule)


def vote(members: Sequence[Classifier], votes: Floats) -> Classifier:
    """The weighted mean of linear members' probabilities."""
    classes = len(members[0].rule)
    ends = np.cumsum([0, *(len(member.weights) for member in members)])
    weights = np.zeros((ends[-1], len(members), classes + 1), np.float32)
    for number, member in enumerate(members):
        weights[ends[number] : ends[number + 1], number, :-1] = member.weights
    bias = np.c_[[member.bias for member in members], np.log(votes / votes.sum())]
    return Classifier(weights.reshape(ends[-1], -1), bias.ravel(), members[0].rule)


def gated(common: Classifier, gate: Classifier, rare: Ints) -> Classifier:
    """The linear `gate` says "common" or names one of the `rare` classes; a `vote` names the rest.

    The gate's features come last.
    """
    classes, voters, width = len(common.rule), common.experts, len(common.weights)
    weights = np.zeros((width + len(gate.weights), voters + len(rare), classes + 1), np.float32)
    bias = np.zeros(weights.shape[1:])
    weights[:width, :voters] = common.weights.reshape(width, voters, -1)
    bias[:voters] = common.bias.reshape(voters, -1)
    bias[:voters, rare] = 3 * NEVER
    bias[voters:, :-1] = NEVER * (np.arange(classes) != rare[:, None])
    outcomes = np.append(np.zeros(voters, int), 1 + np.arange(len(rare)))
    weights[width:, :, -1] = gate.weights[:, outcomes]
    bias[:, -1] += gate.bias[outcomes]
    return replace(common, weights=weights.reshape(len(weights), -1), bias=bias.ravel())
