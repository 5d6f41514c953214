"""The patch head: finds damage patch by patch, and grades a photo by the logarithm of its area.

A photo's mean feature drowns a symptom that covers a hundredth of it. This head

1. takes a direction in patch space from the grades and from any marks,
2. chooses how far along it a patch counts as damaged, and
3. refines both on grades and marks together, held near where they began.

The constants were chosen on the ordered benchmark sets, without their test photos.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from active_learning.arrays import Floats, Ints, at_most
from active_learning.heads.interface import Examples, Scorer
from active_learning.patches import LEAST_PATCHES, Patches, features_at

MOST_PHOTOS = 160
RIDGE = 1.5
"""In mean variances of the photos' mean patches."""
MARK_C, BACKGROUND_PATCHES = 0.03, 12_000
GRADES_BESIDE_MARKS = 0.5
GAIN = 4.0
"""Logits for each standard deviation of the patches' scores."""
AREAS = np.geomspace(0.5, 0.0007, 10)
"""The damaged shares of all patches that are tried."""
FLOOR = 0.5
"""In mean areas. Most scales' low grades add to the damage, where the high ones multiply it."""
MISPLACED = 0.1
MARK_WEIGHT = 0.3
PULL = 20.0
"""The precision of the prior that holds the refined weights near the first ones."""
DRAWN_PATCHES = 48
LEAST_RESIDUAL = 0.1
"""Of the grades' variance. Without it, a perfect fit would be worth any price."""
ITERATIONS = 15


@dataclass(frozen=True)
class _Data:
    patches: Patches
    rows: Ints
    grades: Floats
    """Standardised."""
    marked_photo: Ints
    """For each mark, its photo's place in `rows`."""
    marked: Floats
    """Each marked patch, in the basis."""


def applies(examples: Examples) -> bool:
    return examples.options.ordered and examples.patches is not None


def fit(examples: Examples) -> Scorer:
    assert examples.patches
    chosen = _chosen(examples)
    rows, grades = examples.rows[chosen], examples.centred_grades[chosen]
    no_weights = np.zeros((len(examples.space.centre), 1), np.float32)
    if not grades.std():
        return Scorer(no_weights, grades[:1])
    data = _data(examples, examples.patches, rows, (grades - grades.mean()) / grades.std())
    direction = _direction(data)
    meter = data.patches.meter(direction)
    scores = np.array([meter.logits(layers).ravel() for layers in data.patches.of(rows)])
    bias = _bias(data, scores, data.marked @ direction)
    damage = expit(scores + bias)
    floor = FLOOR * float(damage.mean())
    direction, bias, measures = _refined(data, damage, direction, bias, floor)
    # A line from the measure to the grade puts every fit's scores on one scale. It matches their
    # spreads, since least squares would flatten it by as much as the fit happens to be loose.
    slope = grades.std() / max(float(measures.std()), 0.05)
    meter = replace(data.patches.meter(direction, bias), slopes=np.array([slope]), floor=floor)
    return Scorer(no_weights, np.array([grades.mean() - slope * measures.mean()]), meter)


def _chosen(examples: Examples) -> Ints:
    """Marked photos first, but leaving room for the mild ones, which have no marks."""
    has_marks = np.isin(examples.rows, list(examples.marks))
    room = max(MOST_PHOTOS // 2, MOST_PHOTOS - int(np.sum(~has_marks)))
    marked = at_most(np.flatnonzero(has_marks), room)
    return np.append(marked, at_most(np.flatnonzero(~has_marks), MOST_PHOTOS - len(marked)))


def _data(examples: Examples, patches: Patches, rows: Ints, grades: Floats) -> _Data:
    places: list[int] = []
    marked = [patches.basis[1][:0]]
    for place, (row, layers) in enumerate(zip(rows.tolist(), patches.of(rows), strict=True)):
        if row in examples.marks:
            spots = examples.marks[row][at_most(np.arange(len(examples.marks[row])), DRAWN_PATCHES)]
            down, across = (spots[:, ::-1] * patches.grid).astype(int).T
            numbers = np.array(np.ravel_multi_index((down, across), patches.grid, mode="clip"))
            marked.append(patches.projected(features_at(layers, numbers)))
            places += [place] * len(spots)
    return _Data(patches, rows, grades, np.array(places, int), np.vstack(marked))


def _direction(data: _Data) -> Floats:
    """Ridge regression of the grade on a photo's mean patch, joined by what the marks show."""
    summaries = [data.patches.summary(row) for row in data.rows.tolist()]
    means = np.array([one.mean for one in summaries])
    means -= means.mean(axis=0)
    gram = means.T @ means
    penalty = (RIDGE * np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram))
    direction = _unit(np.linalg.solve(gram + penalty, means.T @ data.grades))
    background = np.vstack([one.sample for one in summaries])
    if len(data.marked):
        # A random patch of a severe photo may well be damaged, so mild photos count for more.
        weights = np.repeat(np.exp(-data.grades), len(summaries[0].sample))
        by_marks = _logistic(data.marked, background, BACKGROUND_PATCHES * weights / weights.sum())
        direction = _unit(by_marks) + GRADES_BESIDE_MARKS * direction
    direction = direction.astype(np.float32)
    scaled: Floats = GAIN * direction / ((background @ direction).std() + 1e-6)
    return scaled


def _unit(vector: Floats) -> Floats:
    return vector / (float(np.linalg.norm(vector)) + 1e-12)


def _logistic(positives: Floats, negatives: Floats, negative_weights: Floats) -> Floats:
    rows = np.vstack([positives, negatives])
    targets = (np.arange(len(rows)) < len(positives)).astype(np.float32)
    weights = np.append(np.ones(len(positives)), negative_weights).astype(np.float32)

    def loss(values: Floats) -> tuple[float, Floats]:
        layer = values[:-1].astype(np.float32)
        logits = rows @ layer + np.float32(values[-1])
        errors = weights * (expit(logits) - targets)
        value = weights @ (np.logaddexp(0, logits) - targets * logits) + layer @ layer / MARK_C / 2
        return float(value), np.append(errors @ rows + layer / MARK_C, errors.sum()).astype(float)

    start = np.append(np.zeros(rows.shape[1]), np.log(len(positives) / negative_weights.sum()))
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS})
    return np.asarray(found.x[:-1])


def _misfit(
    data: _Data, areas: Floats, at_marks: Floats, floor: float
) -> tuple[float, Floats, Floats]:
    """The negative log likelihood, and its gradients by the areas and by the marks' damage.

    Grades are a line in log(area + floor) with Gaussian noise, whose variance is profiled out:

        n / 2 log(1 - r^2 + LEAST_RESIDUAL),    r their correlation.

    A rater taps a damaged patch at random, or now and then any patch, so a mark has the density
    (1 - MISPLACED) damage / area + MISPLACED. That needs no patch to be called sound.
    """
    count, measures = len(areas), np.log(areas + floor)
    measures -= measures.mean()
    slope = max(measures @ data.grades / (measures @ measures + 1e-6), 0.1)
    residuals = slope * measures - data.grades
    variance = residuals @ residuals / count + LEAST_RESIDUAL
    own_areas = areas[data.marked_photo]
    aimed = (1 - MISPLACED) * at_marks / own_areas
    value = count / 2 * np.log(variance) - MARK_WEIGHT * np.log(aimed + MISPLACED).sum()
    by_marks = -MARK_WEIGHT * (1 - MISPLACED) / own_areas / (aimed + MISPLACED)
    by_areas = slope * residuals / variance / (areas + floor)
    by_areas -= np.bincount(data.marked_photo, by_marks * at_marks, count) / areas
    return float(value), by_areas, by_marks


def _bias(data: _Data, scores: Floats, at_marks: Floats) -> float:
    """The posterior mean over the AREAS that are tried."""
    biases, misfits = -np.quantile(scores[:, ::3], 1 - AREAS).astype(np.float32), []
    for bias in biases:
        areas = (expit(scores + bias).sum(axis=1) + LEAST_PATCHES) / scores.shape[1]
        misfits.append(_misfit(data, areas, expit(at_marks + bias), FLOOR * areas.mean())[0])
    return float(softmax(-np.array(misfits)) @ biases)


def _refined(
    data: _Data, damage: Floats, direction: Floats, bias: float, floor: float
) -> tuple[Floats, float, Floats]:
    """The weights, the bias and each photo's measure.

    Areas are estimated from a few patches a photo, most of them drawn where it is damaged, and
    each weighted by the inverse of its chance (importance sampling).
    """
    count, size = damage.shape
    damage = damage + 1e-9
    chances = 0.7 * damage / damage.sum(axis=1, keepdims=True) + 0.3 / size
    steps = (np.arange(DRAWN_PATCHES) + 0.5) / DRAWN_PATCHES
    drawn = np.array([np.searchsorted(row, steps) for row in chances.cumsum(axis=1)]).clip(
        0, size - 1
    )
    shares = 1 / (np.take_along_axis(chances, drawn, axis=1) * DRAWN_PATCHES * size)
    photos = zip(data.patches.of(data.rows), drawn, strict=True)
    sampled = data.patches.projected(np.vstack([features_at(*photo) for photo in photos]))
    rows, start = np.vstack([sampled, data.marked]), np.append(direction, bias).astype(float)
    # Only the bias is free, so the steps are taken in units of each value's prior spread.
    units = np.append(np.full(len(direction), PULL**-0.5), 1.0)

    def areas_at(offsets: Floats) -> tuple[Floats, Floats]:
        values = (start + units * offsets).astype(np.float32)
        found = expit(rows @ values[:-1] + values[-1])
        areas = (found[: len(sampled)].reshape(count, -1) * shares).sum(axis=1)
        return areas + LEAST_PATCHES / size, found

    def loss(offsets: Floats) -> tuple[float, Floats]:
        areas, found = areas_at(offsets)
        value, by_areas, by_marks = _misfit(data, areas, found[len(sampled) :], floor)
        by_logits = np.append(by_areas[:, None] * shares, by_marks) * found * (1 - found)
        gradient = np.append(by_logits.astype(np.float32) @ rows, by_logits.sum())
        return value + float(offsets @ offsets) / 2, units * gradient + offsets

    options = {"maxiter": ITERATIONS}
    offsets = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=options).x
    values = start + units * offsets
    return values[:-1], float(values[-1]), np.log(areas_at(offsets)[0] + floor)
