"""The contract that every head keeps, and the stack that weighs them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from active_learning import extra_rows, metrics, ridge
from active_learning.decision import decide, macro_f1_rule
from active_learning.forecast import forecast
from active_learning.heads import HEADS
from active_learning.space import Space
from tests.helpers import graded_blobs, make_pool

FEATURES, LABELS = graded_blobs(1500)
UNSEEN = make_pool(FEATURES[600:], LABELS[600:])
OPTIONS = [
    {},
    {"balance": "weights"},
    {"balance": "adasyn"},
    {"pool_use": "pseudo-labels"},
    {"pool_use": "propagation"},
]
every_head = pytest.mark.parametrize("name", HEADS)


def pool_of(rows, ordered=True, labels=LABELS, **options):
    pool = make_pool(FEATURES[:600], labels, rows, ordered=ordered)
    return replace(pool, options=replace(pool.options, **options))


def on_unseen(pool):
    return pool.predict(FEATURES[600:], UNSEEN.patches)


@every_head
def test_each_head_learns_alone(name):
    pool = pool_of(range(120), heads=(name,))
    assert np.mean(pool.head.decide(on_unseen(pool)) == LABELS[600:]) > 0.6


@every_head
def test_each_head_is_at_chance_on_shuffled_labels(name):
    right = []
    for seed in range(8):
        labels = np.random.default_rng(seed).permutation(np.arange(32) % 4)
        pool = make_pool(FEATURES[:32], labels, range(32))
        pool = replace(pool, options=replace(pool.options, heads=(name,)))
        right.append(pool.head.held_out.argmax(axis=1) == labels)
    assert np.mean(right) == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_held_out_score_owes_nothing_to_its_own_label_or_marks(options, monkeypatch):
    folds = np.array_split(np.arange(36), 3)
    monkeypatch.setattr("active_learning.stacking.grouped_folds", lambda *_: folds)
    before = pool_of(range(36), **options)
    changed = np.where(np.arange(36) < 12, 3 - before.labels, before.labels)
    after = replace(before, labels=changed, marks={0: np.array([[0.5, 0.5]])})
    assert np.array_equal(before.head.held_out[:12], after.head.held_out[:12])
    assert not np.allclose(before.head.held_out[12:], after.head.held_out[12:], atol=0.05)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_it_learns_the_grades_and_which_block_carries_them(options):
    pool = pool_of(range(150), **options)
    assert np.mean(pool.head.decide(on_unseen(pool)) == LABELS[600:]) > 0.8
    assert pool.prior.block_weights[0] > 3 * pool.prior.block_weights[1]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("counts", [(1, 0, 0, 0), (0, 9, 0, 0), (20, 0, 1, 0), (1, 1, 1, 1)])
def test_it_names_only_classes_that_it_has_seen(counts, ordered, options):
    rows = np.concatenate([np.flatnonzero(LABELS[:600] == c)[:n] for c, n in enumerate(counts)])
    pool = pool_of(rows, ordered, **options)
    assert np.allclose(pool.probabilities.sum(axis=1), 1)
    assert set(pool.head.decide(pool.probabilities)) <= set(LABELS[rows])


def test_a_skewed_sample_leaves_it_calibrated():
    # Chosen by a feature, as picking chooses: far more severe photos than the pool has.
    lean = np.abs(FEATURES[:600, :12]).mean(axis=1) ** 2
    rows = np.random.default_rng(0).choice(600, 200, replace=False, p=lean / lean.sum())
    assert LABELS[rows].mean() > 1.5 * LABELS.mean()
    found = on_unseen(pool_of(rows))
    assert metrics.calibration_error(found.max(axis=1), found.argmax(axis=1) == LABELS[600:]) < 0.08
    assert np.allclose(found.mean(axis=0), np.bincount(LABELS[600:]) / len(found), atol=0.04)


def test_photos_that_cannot_be_graded_get_no_pseudo_label(monkeypatch):
    guessed, original = set(), extra_rows.confident_guesses

    def spy(space, unlabelled, probabilities):
        guessed.update(unlabelled)
        return original(space, unlabelled, probabilities)

    monkeypatch.setattr(extra_rows, "confident_guesses", spy)
    pool = replace(pool_of(range(20), pool_use="pseudo-labels"), excluded=np.arange(20, 300))
    assert pool.head
    assert guessed == set(range(300, 600))


def test_a_change_of_light_stops_moving_the_grade():
    rng = np.random.default_rng(0)
    warmer = np.zeros(32, "f4")
    warmer[:6] = FEATURES[:, :6].mean(axis=0)  # It looks like damage, in some of the features.

    def accuracy(relighting):
        space = Space(FEATURES[:600], [12, 20], relighting=relighting)
        pool = replace(pool_of(range(100), heads=("grade", "class")), space=space)
        return np.mean(
            pool.head.decide(pool.predict(FEATURES[600:] + warmer, None)) == LABELS[600:]
        )

    assert accuracy(None) < 0.6 < 0.7 < accuracy(rng.normal(size=(20, 1)) * warmer)


@pytest.mark.parametrize("width", [5, 60], ids=["more rows", "more columns"])
def test_ridge_solves_its_normal_equations(width, monkeypatch):
    monkeypatch.setattr(ridge, "CHUNK", 10)
    rng = np.random.default_rng(0)
    rows, targets, nuisance = (rng.normal(size=s) for s in [(30, width), (30, 2), (4, width)])
    weights = rng.uniform(0.5, 2, 30)
    layer, bias = ridge.solve(rows, targets, weights, 0.3, nuisance, 2.0)
    errors = weights[:, None] * (rows @ layer + bias - targets)
    assert np.allclose(rows.T @ errors + 2 * nuisance.T @ nuisance @ layer + 0.3 * layer, 0)
    assert np.allclose(errors.sum(axis=0) + 0.3 * bias, 0)


def test_the_forecast_shrinks_with_labels_and_then_advises_stopping():
    shares = np.tile([0.85, 0.15], (500, 1))
    early, late = forecast(shares, 80, True), forecast(shares, 2000, True)
    assert early.gain.high > early.gain.value > late.gain.value > 0
    assert (early.stop, late.stop) == (False, True)
    assert not forecast(np.tile([0.999, 0.001], (500, 1)), 10, False).stop


@pytest.mark.parametrize("spread", [0.05, 0.3, 1, 3])
def test_the_decision_rule_expects_no_less_than_the_likeliest_class_does(spread):
    severity = np.random.default_rng(0).normal(0, spread, (600, 1))
    shares = softmax(np.log([10, 6, 2, 1]) + severity * np.arange(4), axis=1)

    def expected_f1(labels):
        return metrics.macro_f1(shares.T @ np.eye(4)[labels])

    chosen = decide(shares, macro_f1_rule(shares, np.ones(4, bool)))
    assert expected_f1(chosen) >= expected_f1(shares.argmax(axis=1))
