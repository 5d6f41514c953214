"""Learns from a project's own photos what a photo that can be graded looks like."""

from collections.abc import Callable, Sequence

import numpy as np

from active_learning.arrays import Bools, Floats, Ints
from exporters.runtime.screening import FOREIGN, UNFAMILIAR, Limits, Region, damped
from workbench.features.spec import Layout

LEAST_PHOTOS = 20
FOLDS, AXES = 4, 48
WIDEST_BLOCK = 400
"""Wider blocks are sparse, and told crops apart less well."""
FOREIGN_FROM = 1.8
"""Times the usual distance. A set's own unseen photos seldom reach 1.7."""
LIGHT_MOVES = 0.35
"""More than another phone moves features, as a share of their size."""
UNFAMILIAR_FROM = 1.4

Edge = Callable[[Floats, Floats], float]
"""From held-out distances, whose median is 1, and the features, to the distance of the edge."""


def quality_limits(sharpness: Floats, brightness: Floats, graded: Bools) -> Limits:
    """Well beyond the 2% and 98% points, leaving room for another phone.

    Plainly spoilt photos are left out first, so that a covered camera never becomes usual.
    """
    if not len(graded):
        return Limits(0, 0.02, 0.99)
    typical = graded if graded.sum() >= LEAST_PHOTOS else np.ones_like(graded)
    sound = np.ones_like(graded)
    for values in (sharpness, brightness, 1 - brightness):
        sound &= values >= 0.25 * np.median(values[typical])
    kept = sound | graded if (sound | graded).any() else typical
    soft, dark, bright = (
        float(np.quantile(values[kept], 0.02)) for values in (sharpness, brightness, 1 - brightness)
    )
    return Limits(0.5 * soft, max(0.6 * dark, 0.02), 1 - max(0.6 * bright, 0.01))


def telling_columns(layouts: Sequence[Layout]) -> Ints:
    """Each backbone's mean and spread at its deepest narrow depth, and its class token.

    Early depths and the colour histograms change with the phone, and are left out.
    """
    columns, start = [], 0
    for layout in layouts:
        ends = start + np.cumsum([0, *layout.widths])
        start, depths = int(ends[-1]), len(layout.widths) // 2
        if not layout.patches:
            continue
        narrow = [at for at in range(depths) if layout.widths[at] <= WIDEST_BLOCK]
        depth = max(narrow, default=depths - 1)
        for block in (depth, depths + depth, *range(2 * depths, len(layout.widths))):
            columns.append(np.arange(ends[block], ends[block + 1]))
    return np.concatenate(columns) if columns else np.arange(start)


def foreign_edge(distances: Floats, values: Floats) -> float:
    """Where photos are all alike, another phone alone moves them far by their own measure."""
    variety = values.std(axis=0).mean() / np.sqrt(np.square(values).mean())
    return float(max(FOREIGN_FROM, LIGHT_MOVES / variety, 1.2 * np.quantile(distances, 0.95)))


def unfamiliar_edge(distances: Floats, values: Floats) -> float:
    return max(UNFAMILIAR_FROM, float(np.quantile(distances, 0.98)))


def fit_regions(
    features: Floats, layouts: Sequence[Layout], groups: Ints, graded: Bools
) -> dict[str, Region]:
    """Of all the photos, and of the graded ones, by the flag that a photo outside gets."""
    columns = telling_columns(layouts)
    regions = {
        FOREIGN: _region(features, columns, groups, graded, foreign_edge),
        UNFAMILIAR: _region(
            features[graded], columns, groups[graded], graded[graded], unfamiliar_edge
        ),
    }
    return {flag: region for flag, region in regions.items() if region}


def _region(
    features: Floats, columns: Ints, groups: Ints, graded: Bools, edge: Edge
) -> Region | None:
    """The edge comes from photos of groups that the fit never saw. None for too few photos.

    Ungraded photos beyond it are strays, such as a boot, and are left out of the last fit.
    """
    values = damped(features[:, columns])
    if len(groups) < LEAST_PHOTOS or not values.std(axis=0).any():
        return None
    if len(set(groups)) < FOLDS:
        groups = np.arange(len(groups))
    # A few strays of one kind would get an axis of their own, and so vouch for each other.
    offsets = np.abs(values - np.median(values, axis=0))
    rough = np.linalg.norm(offsets / (offsets.mean(axis=0) + 0.1 * offsets.mean()), axis=1)
    plain = graded | (rough <= FOREIGN_FROM * np.median(rough))
    fold, distances = np.unique(groups, return_inverse=True)[1] % FOLDS, np.zeros(len(groups))
    for held in (fold == number for number in range(FOLDS)):
        known = ~held & plain if (~held & plain).any() else ~held
        distances[held] = _gaussian(values[known], columns).distances(features[held])
    usual = max(np.median(distances), 1e-6)
    limit = usual * edge(distances / usual, values)
    region = _gaussian(values[graded | (distances <= limit)], columns)
    return region._replace(scale=region.scale / np.float32(limit))


def _gaussian(values: Floats, columns: Ints) -> Region:
    from sklearn.utils.extmath import randomized_svd  # Slow to import, and seldom needed.

    centre, variance = values.mean(axis=0), values.var(axis=0)
    # The floor keeps nearly constant columns from amplifying rounding noise.
    scale = 1 / np.sqrt(variance + 0.01 * variance.mean() + 1e-12)
    standard = (values - centre) * scale / np.sqrt(len(values))
    count = max(min(AXES, len(values) // 3, len(columns) // 2), 1)
    _, singular, axes = randomized_svd(standard, count, n_iter=3, random_state=0)
    total, along = np.square(standard).sum(), np.square(singular)
    rest = max(total - along.sum(), 1e-3 * total, 1e-12) / (len(columns) - count)
    shrink = 1 - np.sqrt(rest / np.maximum(along, rest))
    parts = (centre, scale / np.sqrt(rest), axes, shrink)
    return Region(columns, *(part.astype(np.float32) for part in parts))
