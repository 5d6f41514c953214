"""scikit-activeml's strategies, on its usual model and on ours."""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from scipy.special import softmax
from scipy.stats import ortho_group
from skactiveml import pool as query
from skactiveml.base import SkactivemlClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from active_learning import metrics
from active_learning.arrays import Floats, Ints
from active_learning.strategies import Pick, Pool, Strategy
from benchmarks.data import Task, task

PEERS: dict[str, Callable[..., Any]] = {
    "random": query.RandomSampling,
    "margin": lambda **options: query.UncertaintySampling(method="margin_sampling", **options),
    "entropy": lambda **options: query.UncertaintySampling(method="entropy", **options),
    "BADGE": query.Badge,
    "Falcun": query.Falcun,
    "DropQuery": query.DropQuery,
    "TypiClust": query.TypiClust,
    "MaxHerding": query.MaxHerding,
}
WITHOUT_MODEL = ("random", "TypiClust", "MaxHerding")


class Fitted(SkactivemlClassifier):
    """Hands scikit-activeml the probabilities of a model that is fitted already."""

    def __init__(self, shares: Callable[[Floats], Floats], classes: Ints) -> None:
        super().__init__(classes=classes, random_state=0)
        self.shares = shares

    def fit(self, X: Floats, y: Floats, sample_weight: None = None) -> "Fitted":
        self._validate_data(X, y)
        return self

    def predict_proba(self, X: Floats) -> Floats:
        return self.shares(X)


def ask(name: str, rows: Floats, known: Floats, model: Fitted, count: int, seed: int) -> Ints:
    options = {} if name in WITHOUT_MODEL else {"clf": model.fit(rows, known), "fit_clf": False}
    picked: Ints = PEERS[name](random_state=seed).query(rows, known, batch_size=count, **options)
    return picked


def on_our_model(name: str, start: Pool) -> Strategy:
    """A peer's strategy with our features and head.

    The features are turned into as many columns as there are photos, which keeps every distance
    and makes the peers several times faster.
    """
    space = start.space
    scaled = space.scaled(np.arange(len(space)))
    basis = np.linalg.qr(scaled.T)[0] @ ortho_group.rvs(len(space), random_state=0)
    rows, classes = scaled @ basis, np.arange(start.options.classes)

    def strategy(pool: Pool, count: int, rng: np.random.Generator) -> list[Pick]:
        known = np.full(len(rows), np.nan)
        known[pool.labelled] = pool.labels
        weights, bias = np.zeros((len(space), len(classes))), np.zeros(len(classes))
        if len(pool.labelled):
            weights = basis.T @ (pool.head.weights / space.scale[:, None])
            bias = pool.head.bias + space.centre @ pool.head.weights
        model = Fitted(lambda X: softmax(X @ weights + bias, axis=1), classes)
        picked = ask(name, rows, known, model, count, int(rng.integers(2**31)))
        return [Pick(int(row), name) for row in picked]

    return strategy


def class_tokens(data: Task, features: Floats, centred: bool) -> Floats:
    """DINOv2-S class tokens at unit length."""
    space = data.embedded.space
    block = space.blocks[len(data.embedded.source.layouts[0].widths) - 1]
    tokens = features[:, block].astype(float)
    if centred:
        tokens = (tokens - space.centre[block]) * space.scale[block]
    return normalize(tokens)  # type: ignore[no-any-return]


@cache
def best_logistic(name: str) -> tuple[bool, dict[str, Any]]:
    """The peer's best preprocessing and head for a set, found on 300 labels outside the test."""
    data = task(name, tuning=True)

    def score(centred: bool, options: dict[str, Any]) -> float:
        rows, total = class_tokens(data, data.embedded.features, centred), 0.0
        for seed in range(5):
            held = data.held(seed)
            train = np.random.default_rng(seed).permutation(np.flatnonzero(~held))[:300]
            model = LogisticRegression(**options).fit(rows[train], data.truth[train])
            matrix = metrics.confusion(
                data.truth[held], model.predict(rows[held]), len(data.classes)
            )
            total += float(metrics.macro_f1(matrix))
        return total

    grid = product((False, True), (1, 3, 10, 30, 100, 300, 1000), (None, "balanced"))
    choices = [(c, {"C": C, "class_weight": w, "max_iter": 1000}) for c, C, w in grid]
    return max(choices, key=lambda choice: score(*choice))


def on_their_model(name: str, data: Task, seed: int, budgets: list[int]) -> Ints:
    """Predictions for the held-out photos after each batch."""
    centred, options = best_logistic(data.name)
    start, answers, held = data.start(seed)
    rows, held = (class_tokens(data, part, centred) for part in (start.space.features, held))
    known, classes = np.full(len(rows), np.nan), np.arange(len(data.classes))
    model = LogisticRegression(**options)
    called: list[Ints] = []

    def shares(X: Floats) -> Floats:
        found = np.zeros((len(X), len(classes)))
        if not called:
            return found + 1 / len(classes)
        found[:, model.classes_] = model.predict_proba(X)
        return found

    for step, count in enumerate(np.diff([0, *budgets])):
        picked = ask(name, rows, known, Fitted(shares, classes), int(count), 100 * seed + step)
        known[picked] = answers[picked]
        model.fit(rows[~np.isnan(known)], answers[~np.isnan(known)])
        called.append(model.predict(held))
    return np.array(called)
