import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from active_learning import metrics
from active_learning.concordance import concordance
from active_learning.duplicates import joined, near_duplicates, series
from active_learning.index import Index, sketch
from active_learning.simulation import Curve, hold_out


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_macro_f1_is_scikit_learns(pairs):
    truth, called = np.array(pairs).T
    expected = f1_score(truth, called, labels=np.unique(truth), average="macro")
    assert metrics.macro_f1(metrics.confusion(truth, called, 4)) == pytest.approx(expected)


@pytest.mark.parametrize("right", [0, 15, 27, 30])
def test_the_accuracy_interval_is_clopper_pearson(right):
    truth, called = np.zeros(30, int), (np.arange(30) >= right).astype(int)
    found = metrics.estimate(metrics.accuracy, truth, called, np.arange(30), 2)
    assert (found.low, found.high) == pytest.approx(binomtest(right, 30).proportion_ci(), abs=0.015)


def test_repeat_shots_do_not_narrow_an_interval():
    single = np.zeros(20, int), np.arange(20) % 4 // 3, np.arange(20)
    once = metrics.estimate(metrics.accuracy, *single, 2)
    repeated = metrics.estimate(metrics.accuracy, *(np.repeat(part, 6) for part in single), 2)
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_missed_counts_infested_called_healthy_or_else_under_grading():
    matrix = np.array([[5, 1, 0], [2, 6, 0], [1, 3, 8]])
    assert metrics.missed(3, healthy=0)(matrix) == 3 / 20
    assert metrics.missed(3, healthy=None)(matrix) == 6 / 20


def test_calibration_error_sees_overconfidence_and_not_noise():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.5, 1, 4000)
    assert metrics.calibration_error(confidence, rng.random(4000) < confidence) < 0.02
    wrong = metrics.calibration_error(confidence, rng.random(4000) < confidence - 0.2)
    assert wrong == pytest.approx(0.2, abs=0.03)


def test_curves_interpolate_and_pair():
    truth = np.zeros(100, int)
    runs = np.array([[np.arange(100) >= right for right in (50, 90)]] * 3, int)
    curve = Curve([20, 40], runs, truth, np.arange(100), 2)
    assert curve.labels_to_reach(0.7, metrics.accuracy) == 30
    assert curve.labels_to_reach(0.95, metrics.accuracy) is None
    assert curve.scores(metrics.accuracy)[0].low < 0.45
    assert curve.gains_over(curve, metrics.accuracy)[0] == metrics.Estimate(0, 0, 0)


@given(st.lists(st.tuples(st.integers(-1, 5), st.integers(-1, 5)), min_size=1))
def test_joined_groups_split_no_part_and_never_straddle(pairs):
    parts = np.array(pairs).T
    groups = joined(*parts)
    for part in parts:
        assert all(len(set(groups[part == name])) == 1 for name in set(part) - {-1})
    held = hold_out(np.arange(len(groups)) % 2, groups, 0.3, 0)
    assert not set(groups[held]) & set(groups[~held])


def indexed(rows):
    index = Index.empty(sketch(rows), len(rows))
    index.add(sketch(rows))
    return index, index.neighbours(np.arange(len(rows)), 20)


def test_a_partitioned_index_finds_the_exact_ones_neighbours(monkeypatch):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(3000, 8)) @ rng.normal(size=(8, 64))).astype("f4")
    exact = indexed(rows)[1].near[:100, :10]
    monkeypatch.setattr("active_learning.index.EXACT_UP_TO", 100)
    found = indexed(rows)[0].neighbours(np.arange(100), 10, thorough=True).near
    assert np.mean([np.isin(*pair).mean() for pair in zip(exact, found, strict=True)]) > 0.95


def test_copies_and_bursts_are_near_duplicates_and_other_photos_are_not():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 200)).astype("f4")
    rows[1] = rows[0] + 0.1 * rows[1]
    rows[3], rows[5] = rows[2] + 2 * rows[3], rows[4] + 2 * rows[5]
    seconds = 100.0 * np.arange(100)
    seconds[3] = seconds[2] + 2
    twins = near_duplicates(indexed(rows)[1], np.full(100, -1), seconds)
    assert twins[:6].tolist() == [0, 0, 2, 2, 4, 5]
    assert len(set(twins)) == 98


def test_series_are_joined_only_where_photos_were_shot_in_series():
    rng, leaf = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    index, graph = indexed(
        (rng.normal(size=(30, 300))[leaf] + 1.5 * rng.normal(size=(150, 300))).astype("f4")
    )
    found = series(index, graph, np.arange(150))
    assert len(set(zip(leaf, found, strict=True))) == 30
    assert 12 < len(set(found)) <= 30
    assert (series(index, graph, rng.permutation(150)) == -1).all()


@pytest.mark.parametrize("uncovered", [0, 600])
def test_weighted_intervals_cover_the_whole_population(uncovered):
    rng, held = np.random.default_rng(0), 0
    rates, sizes, drawn = np.array([0.85, 0.35]), np.array([400, 1000]), [80, 16]
    truth = (rates @ sizes + 0.05 * uncovered) / (sizes.sum() + uncovered)
    for _ in range(150):
        wrong = (rng.random(96) > np.repeat(rates, drawn)).astype(int)
        weights = np.repeat(sizes / drawn, drawn)
        found = metrics.estimate(
            metrics.accuracy, 0 * wrong, wrong, np.arange(96), 2, weights, uncovered
        )
        held += found.low <= truth <= found.high
    assert held >= 0.93 * 150


def test_concordance_of_a_shifted_line():
    truth = np.arange(10.0)
    found = concordance(truth, truth + 2, np.arange(10), np.ones(10))
    expected = 2 * truth.var() / (2 * truth.var() + 4)
    assert found.concordance.value == pytest.approx(expected)
    assert found.bias_factor.value == pytest.approx(expected)
    assert found.mean_error.value == pytest.approx(2)


def test_concordance_intervals_cover_on_grouped_skewed_values():
    rng = np.random.default_rng(0)

    def sample(plants):
        truth = np.repeat(rng.gamma(2, 8, plants), 2) * rng.uniform(0.8, 1.2, 2 * plants)
        predicted = 0.8 * truth + np.repeat(rng.normal(0, 4, plants), 2)
        return vars(concordance(truth, predicted, np.arange(2 * plants) // 2, np.ones(2 * plants)))

    truth, repeats = sample(100_000), [sample(30) for _ in range(400)]
    for name, true in truth.items():
        assert np.mean([one[name].low <= true.value <= one[name].high for one in repeats]) > 0.92
