"""Estimates and intervals, against simulated fields whose truth is known."""

import numpy as np
import pytest
from scipy.special import ndtr

from active_learning.prevalence import MIN_CHECKS, Measure, Survey
from active_learning.sampling import Draw, Stratum, allocate, combine, spread_sample
from active_learning.thresholds import Block, judge
from active_learning.trials import analyse, audpc, henderson_tilton

CUTS = np.array([-1.2, -0.2, 0.8, 1.6])
INDEX = Measure(np.linspace(0, 100, 5), 100, 25)
LEVELS = np.tile([-1.0, 0.3, 1.2, 0.0], 100)
"""Each cell is a repeat, so that one survey of 400 cells measures coverage."""
SIZE = 96


class Field:
    def __init__(self, noise=0.3, bias=0.0, plant=1, plot_share=0.0, seed=0):
        self.rng = rng = np.random.default_rng(seed)
        rows = np.arange(len(LEVELS) * SIZE)
        self.cells, self.groups = rows // SIZE, rows // plant
        self.plots = rows // (SIZE // 4) if plot_share else None
        severity = (
            LEVELS[self.cells] + np.sqrt(1 - plot_share) * rng.normal(size=len(rows))[self.groups]
        )
        severity += np.sqrt(plot_share) * rng.normal(size=len(rows))[rows // (SIZE // 4)]
        self.values = INDEX.by_class[np.searchsorted(CUTS, severity)]
        self.truth = 25 * ndtr(LEVELS[:, None] - CUTS).sum(axis=1)
        seen = severity + noise * rng.normal(size=len(rows))[self.groups] + bias * (self.cells % 2)
        self.beliefs = np.diff(ndtr((CUTS - seen[:, None]) / 0.3), prepend=0, append=1)
        self.graded, self.draws = np.zeros(len(rows), bool), []

    def check(self, count, first=SIZE):
        for cell in range(len(LEVELS)):
            members = cell * SIZE + np.arange(first)
            free = ~self.graded[members]
            taken = self.rng.choice(members[free], count, replace=False)
            self.graded[taken] = True
            self.draws.append(Draw(members, free, np.isin(members, taken)))
        return self

    def pick_the_worst(self, count):
        order = np.argsort(np.where(self.graded, 1, -self.values).reshape(-1, SIZE))[:, :count]
        self.graded[order + SIZE * np.arange(len(LEVELS))[:, None]] = True
        return self

    def survey(self):
        sample = combine(self.draws, self.graded, self.beliefs)
        return Survey(self.cells, self.groups, self.plots, self.graded, sample)

    def means(self, with_model=True):
        return self.survey().means(INDEX, self.values, with_model)

    def held(self, means):
        ends = ~np.isnan(means.low)
        assert ends.mean() > 0.9
        return np.mean(((means.low <= self.truth) & (self.truth <= means.high))[ends])


def width(means):
    return np.nanmean(means.high - means.low)


@pytest.mark.parametrize("checks", [MIN_CHECKS, 20])
@pytest.mark.parametrize(
    "kind", [{}, {"bias": 1.0}, {"noise": 5}, {"plant": 8}, {"plot_share": 0.5}], ids=str
)
def test_intervals_hold(kind, checks):
    field = Field(**kind).check(checks)
    assert field.held(field.means()) >= 0.93
    assert field.held(field.means(with_model=False)) >= 0.93


@pytest.mark.parametrize("checks", [MIN_CHECKS, 15, 40])
@pytest.mark.parametrize("noise", [0.4, 3])
def test_intervals_hold_for_counts_that_a_few_photos_dominate(checks, noise):
    field, midpoints = Field().check(checks), np.array([0, 2, 7, 15.5, 35.5, 75.5, 200.5])
    level = 1.5 + LEVELS[field.cells] + 1.2 * field.rng.normal(size=len(field.cells))
    seen = np.exp(level + noise * field.rng.normal(size=len(level)))
    field.beliefs = np.eye(7)[np.searchsorted([0.5, 3, 10, 20, 50, 100], seen)]
    field.truth = np.exp(1.5 + LEVELS + 1.2**2 / 2)
    counts = field.rng.poisson(np.exp(level))
    means = field.survey().means(Measure(midpoints, np.inf, 7, skewed=True), counts)
    assert field.held(means) >= 0.93


def test_a_good_model_narrows_intervals_and_a_useless_one_does_no_harm():
    good, useless = Field().check(15), Field(noise=20).check(15)
    assert width(good.means()) < 0.6 * width(good.means(with_model=False))
    assert width(useless.means()) < 1.05 * width(useless.means(with_model=False))


@pytest.mark.parametrize("with_model", [True, False])
def test_photos_picked_on_purpose_bias_nothing(with_model):
    field = Field(noise=1).pick_the_worst(15).check(6).pick_the_worst(25).check(6)
    means = field.means(with_model)
    assert np.mean(means.value - field.truth) == pytest.approx(0, abs=0.8)
    assert field.held(means) >= 0.93


def test_picked_photos_are_no_checks():
    field = Field().pick_the_worst(30)
    assert (field.survey().needed == MIN_CHECKS).all()
    assert np.isnan(field.means().low).all()
    assert np.isnan(field.means(with_model=False).value).all()


def test_photos_that_came_after_the_draw_need_checks_of_their_own():
    field = Field().check(20, first=SIZE // 2)
    assert np.isnan(field.means().low).all()
    assert field.held(field.check(10).means()) >= 0.93


def test_a_fully_graded_cell_gives_the_mean_of_its_grades():
    field = Field(bias=2).pick_the_worst(SIZE)
    means = field.means()
    assert means.value == pytest.approx(field.values.reshape(-1, SIZE).mean(axis=1))
    assert means.pseudo_values == pytest.approx(field.values)
    assert not means.check_variance.any()
    assert field.held(means) >= 0.93


def test_checks_that_show_no_disease_do_not_prove_that_there_is_none():
    field = Field().check(10)
    means = field.survey().means(Measure(np.zeros(5), 100, 100), np.zeros(len(field.cells)))
    assert (means.value == 0).all()
    assert (means.high > 100 * (1 - 0.025**0.1) - 1).all()  # Clopper and Pearson's end.


def test_a_spread_sample_gives_every_row_the_same_chance():
    rng = np.random.default_rng(0)
    samples = [spread_sample(np.arange(10), 4, rng) for _ in range(2000)]
    assert all(len(set(one)) == 4 for one in samples)
    assert np.bincount(np.concatenate(samples)) / 2000 == pytest.approx([0.4] * 10, abs=0.04)


def test_checks_go_first_where_needed_and_then_where_errors_are_large():
    strata, photos = [Stratum(0, 500, 0), Stratum(1, 500, 0)], np.array([500, 500])
    assert allocate(strata, photos, np.array([1, 100]), np.array([5, 5]), 10) == [5, 5]
    assert allocate(strata, photos, np.array([1, 9]), np.array([5, 5]), 80) == [20, 60]
    assert allocate(strata, photos, np.array([1, 9]), np.array([5, 5]), 2000) == [500, 500]


def test_a_block_is_judged_by_its_whole_interval():
    def block(value, check_variance):
        return Block(value, value - 15, value + 15, 50, check_variance, 400, 20, 380)

    assert judge(block(46, 45), 30).verdict == "over"
    assert judge(block(14, 45), 30).verdict == "under"
    by_grading, by_walking = judge(block(40, 45), 30), judge(block(40, 5), 30)
    assert (by_grading.verdict, by_grading.photos) == ("needs more", 0)
    assert 20 < by_grading.grades < 40
    assert by_walking.photos == pytest.approx(500, abs=1)


def test_audpc():
    assert audpc(np.array([14, 21, 28]), np.array([40, 80, 90])) == 1015


PLOTS = np.array([62.5, 70, 57.5, 80, 40, 52.5, 30, 47.5, 12.5, 22.5, 20, 25, 55, 72.5, 60, 65])
TREATMENTS, BLOCKS = np.repeat(range(4), 4), np.tile(range(4), 4)
# From R 4.6.1: lm(y ~ block + treatment), with confint, p.adjust and anova.
IN_R = {
    "whole": {
        "means": [67.5, 42.5, 20, 63.125],
        "low": [-33.16965609, -55.66965609, -12.54465609],
        "p": [6.892502260e-05, 3.512509639e-07, 2.565788219e-01],
        "holm": [1.378500452e-04, 1.053752892e-06, 2.565788219e-01],
        "F": 1.246997203e-06,
    },
    "a plot lost": {
        "means": [67.5, 45.20833333, 20, 63.125],
        "low": [-30.57103243, -54.98896811, -11.86396811],
        "p": [2.569621493e-04, 4.685393530e-07, 2.148433407e-01],
        "holm": [5.139242986e-04, 1.405618059e-06, 2.148433407e-01],
        "F": 1.818439165e-06,
    },
}


@pytest.mark.parametrize("case", IN_R)
def test_contrasts_equal_those_of_r(case):
    kept = np.arange(16) != (6 if case == "a plot lost" else -1)
    found = analyse(PLOTS[kept], TREATMENTS[kept], BLOCKS[kept], 0, INDEX, np.zeros(4))
    assert found.means.value == pytest.approx(IN_R[case]["means"])
    assert found.differences.low[1:] == pytest.approx(IN_R[case]["low"])
    assert found.p[1:] == pytest.approx(IN_R[case]["p"])
    assert found.p_holm[1:] == pytest.approx(IN_R[case]["holm"])
    assert found.p_treatments == pytest.approx(IN_R[case]["F"])


def test_percent_control():
    abbott = analyse(PLOTS, TREATMENTS, BLOCKS, 0, INDEX, np.zeros(4)).control
    assert abbott.value[2] == pytest.approx(100 * (1 - 20 / 67.5))
    assert 0 < abbott.low[2] < abbott.value[2] < abbott.high[2] < 100
    assert abbott.low[3] < 0 < abbott.high[3]
    before = np.array([10, 20, 40, 10])[TREATMENTS] + np.array([-2, 1, 0, 1])[BLOCKS]
    adjusted = henderson_tilton(PLOTS, before, TREATMENTS, 0)
    found = analyse(adjusted, TREATMENTS, BLOCKS, 0, INDEX, np.zeros(4)).control
    assert found.value[2] == pytest.approx(100 * (1 - (20 / 40) * (10 / 67.5)))


def test_the_interval_of_henderson_and_tilton_holds():
    rng, held = np.random.default_rng(0), []
    growth = np.array([2, 1, 0.4, 2])
    for _ in range(300):
        start = 20 * np.array([1, 1.5, 0.8, 1])[TREATMENTS] * rng.gamma(20, 1 / 20, 16)
        before, after = (
            mean * rng.gamma(30, 1 / 30, 16) for mean in (start, start * growth[TREATMENTS])
        )
        adjusted = henderson_tilton(after, before, TREATMENTS, 0)
        found = analyse(adjusted, TREATMENTS, BLOCKS, 0, INDEX, np.zeros(4)).control
        held += list(((found.low <= 100 - 50 * growth) & (100 - 50 * growth <= found.high))[1:])
    assert np.mean(held) >= 0.93


def test_plots_without_replicates_give_no_analysis():
    assert analyse(PLOTS[::4], TREATMENTS[::4], BLOCKS[::4], 0, INDEX, np.zeros(4)) is None
