"""The patch head, on maps in which a few patches of a thousand carry the grade."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from active_learning import marking
from active_learning.heads import patch
from active_learning.patches import Layer, Meter, Patches, features_at, packed, unpacked
from tests.helpers import make_pool

SIDE = 32


@pytest.fixture(scope="module")
def specks():
    """A pool with 30 labels, and each photo's damaged spots."""
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 4
    maps = rng.normal(size=(90, SIDE, SIDE, 32)) + 0.5 * rng.normal(size=(90, 1, 1, 32))
    spots = [rng.integers(SIDE, size=(3**label, 2)) for label in labels]
    for one, own in zip(maps, spots, strict=True):
        one[own[:, 1], own[:, 0], :16] += 2
    layers = [[Layer.of(one)] for one in maps]
    patches = Patches(lambda rows: [layers[row] for row in rows], 90)
    pool = make_pool(maps.mean((1, 2)).astype("f4"), labels, range(30), patches=patches)
    return pool, labels, [(own + 0.5) / SIDE for own in spots]


def with_marks(specks, count=16):
    pool, _, spots = specks
    return replace(pool, marks={row: spots[row][:2] for row in range(count)})


def test_marks_find_what_grades_alone_cannot(specks):
    unmarked, labels, spots = specks
    marked = with_marks(specks)
    alone, pointed = (
        np.mean(p.head.decide(p.probabilities)[30:] == labels[30:]) for p in (unmarked, marked)
    )
    assert alone < 0.5 < 0.75 < pointed
    damage = marked.head.meter.damage(marked.patches.of(np.array([82]))[0])
    hottest = np.argsort(-damage.ravel())[:9]
    assert set(hottest) == set((spots[82] * SIDE).astype(int) @ [1, SIDE])
    assert marking.damaged_patches(marked.examples) < 16


def test_a_misplaced_mark_does_little_harm(specks):
    pool, labels = with_marks(specks), specks[1]
    pool = replace(pool, marks=pool.marks | {n: np.array([[0.3, 1.0]]) for n in (16, 17, 18)})
    scores = patch.fit(pool.examples).scores(pool.space, pool.patches, np.arange(30, 90))
    assert np.corrcoef(scores[:, 0], labels[30:])[0, 1] > 0.9


def test_marks_are_asked_for_at_first_and_then_only_while_they_pay(specks):
    def asked(pool, awaited=0):
        return len(marking.photos_to_mark(pool, range(30, 50), awaited, np.random.default_rng(0)))

    pool, rng = specks[0], np.random.default_rng(1)
    assert (asked(pool), asked(pool, awaited=10), asked(with_marks(specks))) == (15, 5, 10)
    assert asked(with_marks(specks, 30), awaited=15) == 0
    assert asked(replace(pool, options=replace(pool.options, ordered=False))) == 0
    # Here the grades alone tell all, and the marks point anywhere.
    plain = np.zeros((90, 4, 4, 32)) + specks[1][:, None, None, None] * (np.arange(32) < 4)
    layers = [[Layer.of(one)] for one in plain + rng.normal(size=plain.shape)]
    useless = replace(
        pool,
        patches=Patches(lambda rows: [layers[row] for row in rows], 90),
        marks={row: rng.random((2, 2)) for row in range(16)},
    )
    assert asked(useless) == 0


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 5)), min_size=1, max_size=3))
def test_stored_layers_give_one_map_by_either_route(shapes):
    rng = np.random.default_rng(0)
    values = [rng.normal(size=(side, 2 * side, channels)) for side, channels in shapes]
    layers = unpacked(packed([Layer.of(one) for one in values]), [count for _, count in shapes])
    for layer, one in zip(layers, values, strict=True):
        assert np.abs(layer.low + layer.step * layer.codes - one).max() < 0.02
    weights = rng.normal(size=sum(count for _, count in shapes)).astype("f4")
    logits = Meter(weights, 0.0, np.ones(1)).logits(layers).ravel()
    assert np.allclose(features_at(layers, np.arange(len(logits))) @ weights, logits, atol=1e-4)
