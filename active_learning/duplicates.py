"""Finds near-duplicates and series of shots, and joins them with known plants into groups."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from active_learning.arrays import Floats, Ints
from active_learning.index import Graph, Index

NEIGHBOURS = 20
# Distances are shares of the distance to a photo's 20th neighbour, so they suit any crop.
CERTAIN = 0.35
LIKELY = 0.55
LIKELY_IN_BURST = 0.8
BURST_SECONDS = 10
LARGEST_CHAIN = 30
SAME_SERIES, LONGEST_SERIES, SHOT_IN_SERIES = 1.1, 12, 0.55


def near_duplicates(graph: Graph, plants: Ints, seconds: Floats) -> Ints:
    """A number per photo that its near-duplicates share.

    `plants` is -1 and `seconds` NaN where unknown. Where the user has named the plants of both
    photos, only a certain match overrules them.
    """
    count = len(plants)
    sets = DisjointSet(range(count))
    if count > 2:
        distance, near = graph
        reach = _reach(distance)
        ratio = distance / np.sqrt(reach[:, None] * reach[near])
        limit = np.where(
            np.abs(seconds[:, None] - seconds[near]) <= BURST_SECONDS, LIKELY_IN_BURST, LIKELY
        )
        limit[(plants[:, None] >= 0) & (plants[near] >= 0)] = CERTAIN
        rows, columns = np.nonzero(ratio < limit)
        for link in np.argsort(ratio[rows, columns], kind="stable"):
            one, other = int(rows[link]), int(near[rows[link], columns[link]])
            # Weak links must not chain a whole field into one group.
            small = sets.subset_size(one) + sets.subset_size(other) <= LARGEST_CHAIN
            if small or ratio[one, columns[link]] < CERTAIN:
                sets.merge(one, other)
    return _numbered(sets)


def series(index: Index, graph: Graph, order: Ints) -> Ints:
    """A number per photo that the shots of one series share, and -1 outside `order`.

    `order` lists photos as they were taken. Shots of one leaf from several sides are no
    near-duplicates, but they follow each other. Where most photos are most like one taken just
    before or after, the sequence is cut at its widest gaps; otherwise nothing is joined.
    """
    found = np.full(len(index), -1)
    if len(order) <= 2 * NEIGHBOURS:
        return found
    distance, near = graph.distance[order], graph.near[order]
    place = np.full(len(found), np.inf)
    place[order] = np.arange(len(order))
    if np.mean(np.abs(place[near[:, 0]] - place[order]) <= LONGEST_SERIES // 2) < SHOT_IN_SERIES:
        return found
    reach = _reach(distance)
    gaps = index.steps(order) / np.sqrt(reach[1:] * reach[:-1])
    spans = [(0, len(order))]
    while spans:
        start, end = spans.pop()
        inside = gaps[start : end - 1]
        if end - start <= LONGEST_SERIES and (inside < SAME_SERIES).all():
            found[order[start:end]] = start
        else:
            cut = start + 1 + int(inside.argmax())
            spans += [(start, cut), (cut, end)]
    return found


def _reach(distance: Floats) -> Floats:
    """How far each photo's neighbourhood extends."""
    # The median stands in for photos whose neighbours are all shots of the same leaf.
    reach: Floats = np.maximum(distance[:, -1], np.median(distance[:, -1])) + 1e-6
    # In a handful of photos the 20th neighbour is no neighbour at all.
    return np.minimum(reach, 0.5) if len(distance) <= 2 * NEIGHBOURS else reach


def joined(*partitions: Ints) -> Ints:
    """The finest partition that splits none of the given ones; -1 joins nothing."""
    sets = DisjointSet(range(len(partitions[0])))
    for partition in partitions:
        first: dict[int, int] = {}
        for row, part in enumerate(partition.tolist()):
            if part >= 0:
                sets.merge(first.setdefault(part, row), row)
    return _numbered(sets)


def _numbered(sets: DisjointSet) -> Ints:
    """Each row's set, named by its first row."""
    first: dict[int, int] = {}
    return np.array([first.setdefault(sets[row], row) for row in sets])
