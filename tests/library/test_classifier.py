from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from active_learning.classifier import Classifier, gated, vote
from active_learning.decision import decide, threshold_rule
from active_learning.significance import association, corrected_t
from workbench.models.grader import TORCH

RARE = np.array([1, 3])


def linear(rng, width, classes=4):
    return Classifier(rng.normal(size=(width, classes)), rng.normal(size=classes), np.eye(classes))


def parts(seed):
    rng = np.random.default_rng(seed)
    return linear(rng, 3), linear(rng, 5), linear(rng, 2, 3), rng.normal(size=(6, 10))


@given(st.integers(0, 99))
def test_a_gated_vote_is_the_gates_share_of_the_weighted_mean(seed):
    one, other, gate, features = parts(seed)
    shares = [
        m.probabilities(f)
        for m, f in zip((one, other, gate), np.split(features, [3, 8], 1), strict=True)
    ]
    voted = vote([one, other], np.array([3.0, 1.0]))
    assert np.allclose(
        voted.probabilities(features[:, :8]), 0.75 * shares[0] + 0.25 * shares[1], atol=1e-5
    )
    common = [p[:, [0, 2]] / p[:, [0, 2]].sum(axis=1, keepdims=True) for p in shares[:2]]
    found = gated(voted, gate, RARE).probabilities(features)
    assert np.allclose(found[:, RARE], shares[2][:, 1:], atol=1e-5)
    assert np.allclose(
        found[:, [0, 2]], shares[2][:, :1] * (0.75 * common[0] + 0.25 * common[1]), atol=1e-5
    )


@pytest.mark.parametrize("kind", ["linear", "hidden", "gated"])
def test_slopes_are_the_gradients_of_a_contrast(kind):
    one, other, gate, features = parts(0)
    rng = np.random.default_rng(1)
    classifier = {
        "linear": linear(rng, 10),
        "hidden": replace(
            other, hidden_weights=rng.normal(size=(10, 5)), hidden_bias=rng.normal(size=5)
        ),
        "gated": gated(vote([one, other], np.ones(2)), gate, RARE),
    }[kind]
    tensors = {k: torch.tensor(v).double() for k, v in vars(classifier).items() if v is not None}
    inputs, contrast = torch.tensor(features, requires_grad=True), np.array([-1.0, 0.5, 0.25, 0.25])
    (Classifier(**tensors).scores(inputs, TORCH) @ torch.tensor(contrast)).sum().backward()
    assert np.allclose(classifier.slopes(features) @ contrast, inputs.grad, atol=1e-5)


def test_a_low_threshold_wins_first_and_an_unseen_class_never():
    rule = threshold_rule(np.array([0.75, 0.25, 0.5]), np.array([True, True, False]))
    assert decide(np.array([[0.7, 0.3, 0], [0.8, 0.2, 0], [0, 0.01, 0.99]]), rule).tolist() == [
        1,
        0,
        1,
    ]


def test_the_corrected_test_is_the_paired_t_with_a_wider_variance():
    differences = np.array([0.03, 0.01, 0.04, 0.02, 0.05])
    estimate, p = corrected_t(differences)
    assert p == pytest.approx(2 * stats.t.sf(stats.ttest_1samp(differences, 0).statistic / 1.5, 4))
    assert 0 < estimate.low < estimate.value == pytest.approx(0.03)
    assert corrected_t(np.zeros(5))[1] == 1


def test_association_is_not_fooled_by_many_dates():
    rng = np.random.default_rng(0)
    grades = rng.integers(4, size=120)
    strength, p = association(rng.integers(60, size=120), grades)
    assert strength < 0.3
    assert p > 0.05
    assert association(grades * 10 + rng.integers(3, size=120), grades) == pytest.approx((1, 0.001))
