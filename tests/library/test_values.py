import numpy as np
import pytest

from exporters.runtime.values import value_and_range

PERCENT, COUNT = [0, 0, 1, 5, 25, 100], [0, 0.5, 3.5, 10.5, 50.5]


@pytest.mark.parametrize(("edges", "unit"), [(PERCENT, "percent"), (COUNT, "count")])
def test_they_are_the_quantiles_of_draws_from_the_bands(edges, unit):
    rng, logs = np.random.default_rng(0), np.log1p(edges)
    probabilities = rng.dirichlet(np.ones(len(edges) - 1), 5)
    for row, found in zip(probabilities, value_and_range(probabilities, edges, unit), strict=True):
        bands = rng.choice(len(row), 200_000, p=row)
        draws = np.expm1(rng.uniform(logs[bands], logs[bands + 1]))
        expected = np.quantile(draws, [0.5, 0.025, 0.975])
        assert found == pytest.approx(expected, rel=0.03, abs=0.55 if unit == "count" else 0.02)


@pytest.mark.parametrize(("edges", "unit"), [(PERCENT, "percent"), (COUNT, "count")])
def test_a_healthy_photo_is_exactly_zero(edges, unit):
    assert value_and_range(np.eye(len(edges) - 1)[:1], edges, unit).tolist() == [[0, 0, 0]]


def test_counts_are_whole_and_inside_their_band():
    assert value_and_range(np.eye(4)[2:3], COUNT, "count").tolist() == [[6, 4, 10]]
    assert value_and_range(np.zeros((0, 4)), COUNT, "count").shape == (0, 3)
