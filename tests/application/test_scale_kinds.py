"""The contract that every kind of scale keeps. A new kind adds a scale to `SCALES`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.store import scale_kinds
from workbench.store.scales import READY_SCALES, Scale

BANDS = ["none", "some", "much"]
SCALES = READY_SCALES | {
    "bounds": Scale(classes=BANDS, bounds=[0, 15, 100]),
    "midpoints": Scale(classes=BANDS, midpoints=[0, 7.5, 50]),
    "count midpoints": Scale(classes=BANDS, unit="count", midpoints=[1, 4, 31]),
    "numbered grades": Scale(
        classes=BANDS, bounds=[0, 15, 100], grades=dict(zip("012", BANDS, strict=True))
    ),
}
NUMERIC = {name: scale for name, scale in SCALES.items() if scale.numeric}
every_scale = pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
numeric_scales = pytest.mark.parametrize("scale", NUMERIC.values(), ids=NUMERIC)


def test_every_kind_is_covered():
    kinds = [one for one in vars(scale_kinds).values() if isinstance(one, type)]
    assert {type(scale.kind) for scale in SCALES.values()} == {
        kind for kind in kinds if issubclass(kind, scale_kinds.Nominal)
    }


@every_scale
def test_each_name_is_read_however_it_is_typed(scale):
    assert [scale.number(name) for name in scale.classes] == list(range(len(scale.classes)))
    for name in scale.names:
        assert scale.spelling(f" {name.upper().replace(' ', '_')} ") == name


@every_scale
@given(text=st.text("0123456789.,% e-", max_size=12) | st.sampled_from(["0.00001%", "nan", "²"]))
def test_what_is_stored_reads_back_the_same(scale, text):
    stored = scale.spelling(text)
    assert (stored is None) == (scale.number(text) is None)
    if stored is not None:
        assert scale.spelling(stored) == stored
        assert (scale.number(stored), scale.value(stored)) == (
            scale.number(text),
            scale.value(text),
        )


@every_scale
@given(votes=st.lists(st.none() | st.integers(0, 2), min_size=1, max_size=7))
def test_the_consensus_is_a_vote_and_follows_any_majority(scale, votes):
    agreed = scale.kind.consensus(votes)
    assert agreed in votes
    assert (agreed is None) == (2 * votes.count(None) >= len(votes))
    for vote in votes:
        assert agreed == vote or 2 * votes.count(vote) <= len(votes)


@numeric_scales
def test_a_band_holds_its_midpoint_and_its_bound(scale):
    kind = scale.numeric
    for band, name in enumerate(scale.classes):
        assert kind.band(scale.value(name)) == kind.band(kind.bounds[band]) == band
        assert kind.edges[band] <= scale.value(name) <= kind.edges[band + 1]


@numeric_scales
@given(values=st.lists(st.integers(0, 100), min_size=2, max_size=2).map(sorted))
def test_positions_rise_and_stay_in_their_band(scale, values):
    kind = scale.numeric
    assert kind.position(values[0]) <= kind.position(values[1])
    assert abs(kind.position(values[0]) - kind.band(values[0])) <= 0.5
    assert kind.read(kind.written(values[0])) == values[0]


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("percent", "12,5 %", 12.5),
        ("percent", "0.00001", 0.00001),
        ("percent", "101", None),
        ("count", "42.0", 42),
        ("count", "1.000", None),
        ("count", "1,250", None),
        ("count", "4%", None),
        ("horsfall-barratt", "5", 18.5),
        ("horsfall-barratt", "5%", 5),
        ("horsfall-barratt", "13", None),
        ("numbered grades", "7", None),
    ],
)
def test_numbers_as_typed(name, text, value):
    assert SCALES[name].value(text) == value


def test_a_count_changes_band_between_whole_numbers():
    assert SCALES["count midpoints"].numeric.edges[:3] == [0, 2.5, 17.5]


def test_a_midpoint_outside_its_class_is_refused():
    with pytest.raises(ValueError, match="must lie in its class"):
        Scale(classes=BANDS, bounds=[0, 15, 100], midpoints=[0, 20, 50])
