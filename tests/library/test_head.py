from dataclasses import replace

import numpy as np
import pytest

from active_learning import extra_rows, metrics, ridge
from active_learning.forecast import forecast
from tests.helpers import graded_blobs, make_pool

FEATURES, LABELS = graded_blobs(3000)
OPTIONS = [
    {},
    {"balance": "weights"},
    {"balance": "adasyn"},
    {"pool_use": "none"},
    {"pool_use": "propagation"},
]


def fitted(rows, ordered=True, count=600, **options):
    pool = make_pool(FEATURES[:count], LABELS, rows, ordered=ordered)
    return replace(pool, options=replace(pool.options, **options)).head


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_it_learns_the_grades_and_which_block_carries_them(options):
    head = fitted(range(150), **options)
    assert np.mean(head.predict(FEATURES[600:]) == LABELS[600:]) > 0.8
    assert head.prior.block_weights[0] > 3 * head.prior.block_weights[1]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("counts", [(1, 0, 0, 0), (0, 9, 0, 0), (20, 0, 1, 0), (1, 1, 1, 1)])
def test_it_names_only_classes_that_it_has_seen(counts, ordered, options):
    rows = np.concatenate([np.flatnonzero(LABELS[:600] == c)[:n] for c, n in enumerate(counts)])
    head = fitted(rows, ordered, **options)
    assert np.allclose(head.probabilities(FEATURES).sum(axis=1), 1)
    assert set(head.predict(FEATURES)) <= set(LABELS[rows])


def test_a_skewed_sample_leaves_it_calibrated():
    # Chosen by a feature, as picking chooses: far more severe photos than the pool has.
    lean = np.abs(FEATURES[:600, :12]).mean(axis=1) ** 2
    rows = np.random.default_rng(0).choice(600, 200, replace=False, p=lean / lean.sum())
    assert LABELS[rows].mean() > 1.5 * LABELS.mean()
    shares = fitted(rows).probabilities(FEATURES[600:])
    assert (
        metrics.calibration_error(shares.max(axis=1), shares.argmax(axis=1) == LABELS[600:]) < 0.08
    )
    assert np.allclose(shares.mean(axis=0), np.bincount(LABELS) / len(LABELS), atol=0.04)


@pytest.mark.parametrize("width", [5, 60], ids=["more rows", "more columns"])
def test_held_out_scores_equal_refitting_without_the_group(width, monkeypatch):
    monkeypatch.setattr(ridge, "CHUNK", 10)
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(size=(30, width)), rng.normal(size=(30, 2))
    weights, groups = rng.uniform(0.5, 2, 30), rng.integers(0, 8, 30)
    _, held_out = ridge.solve(rows, targets, weights, 0.3, groups)
    for group in set(groups):
        rest = groups != group
        layer, _ = ridge.solve(rows[rest], targets[rest], weights[rest], 0.3, groups[rest])
        assert np.allclose(held_out[~rest], rows[~rest] @ layer[:-1] + layer[-1])


def test_adasyn_cannot_leak_into_held_out_scores():
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(60, 32)).astype("f4"), (np.arange(60) < 10).astype(int)
    assert len(extra_rows.adasyn(features, labels, 2, 0)[0]) > 30
    pool = make_pool(features, labels, range(60), classes=2, ordered=False)
    head = replace(pool, options=replace(pool.options, balance="adasyn")).head
    assert head.held_out[:10, 1].mean() < 0.4  # The labels are noise, so nothing is learnable.


def test_the_forecast_shrinks_with_labels_and_then_advises_stopping():
    shares = np.tile([0.85, 0.15], (500, 1))
    early, late = forecast(shares, 80, True), forecast(shares, 2000, True)
    assert early.gain.high > early.gain.value > late.gain.value > 0
    assert (early.stop, late.stop) == (False, True)
    assert not forecast(np.tile([0.999, 0.001], (500, 1)), 10, False).stop
