import numpy as np
import pytest

from exporters.runtime.screening import FOREIGN, UNFAMILIAR, Screen, read_screen
from workbench.features.spec import Layout
from workbench.models.familiarity import fit_regions, quality_limits, telling_columns

LAYOUTS = [Layout([8, 16, 32] * 2, [1, 2])]
SOUND = (1.0, 0.5)


def photos(count, rng, shift=0.0):
    """Features that vary along a few directions, as a crop's do, and shift across the others."""
    directions = np.random.default_rng(0).normal(size=(6, 112))
    along = rng.normal(size=(count, 5)) @ directions[:5]
    damped = 5 + along + shift * directions[5] + 0.3 * rng.normal(size=(count, 112))
    return damped * np.abs(damped)


def screen_for(features, graded, groups=None):
    groups = np.arange(len(features)) if groups is None else groups
    limits = quality_limits(np.ones(30), np.full(30, 0.5), np.ones(30, bool))
    return Screen(limits, fit_regions(features, LAYOUTS, groups, graded))


@pytest.mark.parametrize("groups", [1, 10, 300])
def test_strays_among_the_photos_are_refused_and_its_own_are_not(groups, tmp_path):
    rng = np.random.default_rng(1)
    features = np.r_[photos(297, rng), photos(3, rng, shift=6)]
    fitted = screen_for(features, np.arange(300) < 60, np.arange(300) * groups // 300)
    (tmp_path / "screen.npy").write_bytes(fitted.as_bytes())
    screen = read_screen(str(tmp_path / "screen.npy"))
    assert screen.flags([SOUND] * 3, features[-3:]) == [FOREIGN] * 3
    assert screen.flags([SOUND] * 1000, photos(1000, rng)).count(FOREIGN) <= 10
    assert screen.flags([SOUND], np.full((1, 112), np.nan)) == [FOREIGN]


def test_a_kind_of_photo_that_is_only_unlabelled_keeps_its_grade():
    rng = np.random.default_rng(2)
    screen = screen_for(np.r_[photos(200, rng), photos(100, rng, shift=3)], np.arange(300) < 80)
    assert screen.flags([SOUND] * 20, photos(20, rng, shift=3)).count(UNFAMILIAR) >= 18


def test_a_day_with_the_lens_covered_does_not_become_usual():
    brightness = np.r_[np.linspace(0.3, 0.6, 40), np.full(60, 0.03)]
    limits = quality_limits(np.ones(100), brightness, np.arange(100) < 40)
    assert (limits.flaw(1, 0.04), limits.flaw(1, 0.25)) == ("too dark", "")


def test_colour_and_wide_blocks_have_no_say():
    layouts = [Layout([2, 3, 500] * 2, [0, 1]), Layout([4, 4], []), Layout([1] * 9, [1, 2])]
    assert telling_columns(layouts).tolist() == [2, 3, 4, 507, 508, 509, 1021, 1025, 1026]
