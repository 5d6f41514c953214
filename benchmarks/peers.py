"""scikit-activeml's strategies on its usual model: a logistic head on class tokens."""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from skactiveml import pool as query
from skactiveml.base import SkactivemlClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from active_learning import metrics
from active_learning.arrays import Floats, Ints
from benchmarks.data import Task, task
from benchmarks.peer_strategies import bait, uherding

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
FROM_PAPERS = {"BAIT": bait, "UHerding": uherding}
WITHOUT_MODEL = ("random", "TypiClust", "MaxHerding")


class Fitted(SkactivemlClassifier):
    """Hands scikit-activeml the probabilities of a model that is fitted already."""

    def __init__(self, shares: Callable[[Floats], Floats], classes: Ints) -> None:
        super().__init__(classes=classes, random_state=0)
        self.shares = shares

    def fit(self, X: Floats, y: Floats, sample_weight: None = None) -> Fitted:
        self._validate_data(X, y)
        return self

    def predict_proba(self, X: Floats) -> Floats:
        return self.shares(X)


def ask(name: str, rows: Floats, known: Floats, model: Fitted, count: int, seed: int) -> Ints:
    if name in FROM_PAPERS:
        return FROM_PAPERS[name](rows, ~np.isnan(known), model.shares(rows), count)
    options = {} if name in WITHOUT_MODEL else {"clf": model.fit(rows, known), "fit_clf": False}
    picked: Ints = PEERS[name](random_state=seed).query(rows, known, batch_size=count, **options)
    return picked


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
    """The peer's best preprocessing and head for a set, found on 100 labels outside the test."""
    data = task(name, tuning=True)

    def score(centred: bool, options: dict[str, Any]) -> float:
        rows, total = class_tokens(data, data.embedded.features, centred), 0.0
        for seed in range(5):
            held = data.held(seed)
            train = np.random.default_rng(seed).permutation(np.flatnonzero(~held))[:100]
            model = LogisticRegression(**options).fit(rows[train], data.truth[train])
            matrix = metrics.confusion(
                data.truth[held], model.predict(rows[held]), len(data.classes)
            )
            total += float(data.metric(matrix))
        return total

    grid = product((False, True), (1, 10, 30, 100, 1000), (None, "balanced"))
    choices = [(c, {"C": C, "class_weight": w, "max_iter": 1000}) for c, C, w in grid]
    return max(choices, key=lambda choice: score(*choice))


def on_their_model(name: str, data: Task, seed: int, budgets: list[int]) -> Ints:
    """Predictions for the held-out photos after each batch."""
    centred, options = best_logistic(data.name)
    tokens, members = class_tokens(data, data.embedded.features, centred), data.members(seed)
    rows, held, answers = tokens[members], tokens[data.held(seed)], data.truth[members]
    known, classes = np.full(len(rows), np.nan), np.arange(len(data.classes))
    model = LogisticRegression(**options)
    predicted: list[Ints] = []

    def shares(X: Floats) -> Floats:
        found = np.zeros((len(X), len(classes)))
        if not predicted:
            return found + 1 / len(classes)
        found[:, model.classes_] = model.predict_proba(X)
        return found

    for step, count in enumerate(np.diff([0, *budgets]).tolist()):
        picked = ask(name, rows, known, Fitted(shares, classes), count, 100 * seed + step)
        known[picked] = answers[picked]
        model.fit(rows[~np.isnan(known)], answers[~np.isnan(known)])
        predicted.append(model.predict(held))
    return np.array(predicted)
