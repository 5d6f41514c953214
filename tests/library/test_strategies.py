"""The contract that every strategy keeps, and what the default does beyond it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from active_learning.strategies import STRATEGIES, pick
from tests.helpers import graded_blobs, make_pool

every_strategy = pytest.mark.parametrize("strategy", STRATEGIES.values(), ids=STRATEGIES)
DEFAULT = STRATEGIES["default"]


def picked(pool, count, strategy, seed=0):
    return [one.row for one in pick(pool, count, strategy, seed)]


@every_strategy
@settings(max_examples=12)
@given(
    roles=st.lists(st.sampled_from("fflwx"), min_size=1, max_size=40),
    count=st.integers(0, 50),
    identical=st.booleans(),
    ordered=st.booleans(),
)
def test_picks_are_distinct_free_seeded_and_explained(strategy, roles, count, identical, ordered):
    features, labels = graded_blobs(len(roles))
    free, labelled, waiting, excluded = (np.flatnonzero(np.array(roles) == role) for role in "flwx")
    features[:] = features[0] if identical else features
    pool = make_pool(
        features, labels, labelled, ordered=ordered, waiting=waiting, excluded=excluded
    )
    picks = pick(pool, count, strategy, 3)
    assert len({one.row for one in picks}) == len(picks) == min(count, len(free))
    assert all(one.row in free and one.reason for one in picks)
    assert picks == pick(pool, count, strategy, 3)


@pytest.mark.parametrize("name", ["default", "coverage"])
def test_a_waiting_photo_covers_its_neighbours(name):
    rng = np.random.default_rng(0)
    cluster = np.repeat([0, 1, 2], 30)
    features = (rng.normal(size=(3, 32))[cluster] + 0.05 * rng.normal(size=(90, 32))).astype("f4")
    for left_out in range(3):
        waiting = np.delete([0, 30, 60], left_out)
        (row,) = picked(make_pool(features, cluster, waiting=waiting), 1, STRATEGIES[name])
        assert cluster[row] == left_out


def test_the_first_batch_meets_every_kind_that_the_class_token_tells_apart():
    rng = np.random.default_rng(0)
    kind, background = np.arange(240) % 4, rng.integers(4, size=240)
    token = np.eye(12)[kind] @ rng.normal(size=(12, 12)) + 0.6 * rng.normal(size=(240, 12))
    rest = rng.normal(size=(4, 20))[background]
    pool = make_pool(np.hstack([token, rest]).astype("f4"), kind, ordered=False)
    assert set(kind[picked(pool, 4, DEFAULT)]) == {0, 1, 2, 3}
    assert pool.prior.block_weights[0] > 5 * pool.prior.block_weights[1]


def test_the_default_passes_over_twins_poor_photos_and_strays():
    features, labels = graded_blobs(200)
    twins = np.arange(200)
    features[100:140], twins[100:140] = features[100], 100
    features[190:] = 6 * np.random.default_rng(1).normal(size=(10, 32))
    poor = np.isin(np.arange(200), range(140, 190))
    rows = np.array(picked(make_pool(features, labels, twins=twins, poor=poor), 12, DEFAULT))
    assert np.sum(twins[rows] == 100) <= 1
    assert not poor[rows].any()
    assert np.sum(rows >= 190) <= 1


def test_the_default_finds_rare_severe_photos_sooner_than_chance():
    found = expected = 0
    for seed in range(20):
        features, labels = graded_blobs(500, seed=seed)
        found += np.sum(labels[picked(make_pool(features, labels, range(20)), 30, DEFAULT)] == 3)
        expected += 30 * np.mean(labels == 3)
    assert found > 1.5 * expected
