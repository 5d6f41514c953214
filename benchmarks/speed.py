"""Refitting and picking, beside scikit-activeml, and each command on the coffee photos."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge
from sklearn.linear_model import LogisticRegression

from active_learning.space import Space
from active_learning.strategies import STRATEGIES, pick
from benchmarks.data import give_labels, pool_project, task
from benchmarks.peers import class_tokens
from benchmarks.report import table

LABELS, BATCH = 300, 50


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    laps = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        laps.append(time.perf_counter() - began)
    return float(np.median(laps))


def picking(count: int, tokens_only: bool) -> list[object]:
    """Coffee features, repeated with noise up to `count` photos."""
    data, rng = task("coffee"), np.random.default_rng(0)
    source = rng.integers(len(data.truth), size=count)
    features, widths = data.embedded.features.astype(np.float32), data.embedded.space.widths
    if tokens_only:
        features = class_tokens(data, features, centred=True).astype(np.float32)
        widths = (features.shape[1],)
    noise = 0.3 * features.std(axis=0) * rng.standard_normal((count, sum(widths)), np.float32)
    features, everyone = features[source] + noise, np.arange(count)
    start = replace(
        data.start(0)[0],
        groups=everyone,
        twins=everyone,
        poor=np.zeros(count, bool),
        labelled=everyone[:LABELS],
        labels=data.truth[source[:LABELS]],
    )
    rows, known = Space(features, widths).scaled(everyone), np.full(count, np.nan)
    known[:LABELS] = start.labels
    model = SklearnClassifier(LogisticRegression(), classes=np.arange(len(data.classes)))
    ours = seconds(
        lambda: pick(replace(start, space=Space(features, widths)), BATCH, STRATEGIES["default"], 0)
    )
    theirs = seconds(lambda: Badge(random_state=0).query(rows, known, model, batch_size=BATCH), 1)
    return [f"{count:,} x {sum(widths):,}", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]


def commands() -> list[list[str]]:
    data = task("coffee")
    project = pool_project(data, "speed", 0)
    give_labels(project, data, [data.files[row] for row in np.flatnonzero(~data.test)[::3]])

    def once(words: str) -> str:
        command = [sys.executable, "-m", "workbench", "-C", str(project.folder), *words.split()]
        return f"{seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1):.1f}"

    timed = ["--help", "status", "train", "pick -n 50", "evaluate", "export"]
    return [[f"`{words}`", once(words)] for words in timed] + [["`run`, idle", once("run")]]


def main() -> None:
    rows = [picking(*case) for case in ((20_000, True), (1_000, False), (5_000, False))]
    table("Seconds to refit and pick 50", ["Photos x features", "Ours", "BADGE", "Ratio"], rows)
    table("Seconds per command, with 977 photos and 326 labels", ["Command", "Seconds"], commands())
