"""`simulate`: replays the loop on the project's labelled photos."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from active_learning import metrics
from active_learning.arrays import Bools, numbered
from active_learning.metrics import Estimate
from active_learning.simulation import Curve, hold_out, replay
from active_learning.strategies import Pool
from workbench.features.embedding import Embedded, features_of
from workbench.features.spec import working_encoder
from workbench.selection.batches import strategy_named
from workbench.store.answers import Labels
from workbench.store.photos import photos_by_id
from workbench.store.project import Project
from workbench.store.splits import TrainingSet, trainable
from workbench.support.errors import WorkbenchError
from workbench.support.files import write_whole
from workbench.support.progress import track
from workbench.training.pool import as_pool

TEST_SHARE = 0.3
MIN_LABELS = 50
MAX_ROUNDS = 20_000
SAVED = "reports/simulation.json"


@dataclass(frozen=True)
class StrategyResult:
    strategy: str
    macro_f1: list[Estimate]
    accuracy: list[Estimate]
    gain_over_random: list[Estimate]
    """The paired difference in macro-F1."""
    labels_to_target: int | None


@dataclass(frozen=True)
class Simulation:
    budgets: list[int]
    seeds: int
    test_photos: int
    target: float
    strategies: list[StrategyResult]


def simulate(
    project: Project,
    strategies: Sequence[str] = ("default",),
    budget: int = 300,
    batch: int = 20,
    seeds: int = 5,
    target: float | None = None,
) -> Simulation:
    """Budget curves beside random picking's. Audit photos take no part.

    Each seed holds out its own grouped 30% of the labels. `target` is the macro-F1 to reach;
    by default, what random picking has at the full budget.
    """
    chosen = {name: strategy_named(name) for name in ["random", *strategies]}
    if min(budget, batch, seeds) < 1 or seeds * budget / batch > MAX_ROUNDS:
        raise WorkbenchError(
            f"Budget, batch and seeds must be positive and make at most {MAX_ROUNDS:,} rounds."
        )
    labels = Labels(project).of
    photos = trainable(photos_by_id(project, labels))
    if len(photos) < MIN_LABELS:
        raise WorkbenchError(
            f"A simulation needs {MIN_LABELS} training labels; there are {len(photos)}. "
            "Import a labelled set with `workbench labels import FILE`."
        )
    embedded = features_of(project, working_encoder(project), photos)
    truth = np.array([labels[photo.id] for photo in embedded.photos])
    groups = numbered(photo.group_id for photo in embedded.photos)
    tests = [hold_out(truth, groups, TEST_SHARE, project.settings.seed + n) for n in range(seeds)]
    if not all(test.any() for test in tests):
        raise WorkbenchError("The labels come from too few groups to hold any out. Label more.")
    budget = min(budget, *(int((~test).sum()) for test in tests))
    budgets = [*range(batch, budget, batch), budget]
    predicted = {name: np.full((seeds, len(budgets), len(truth)), -1) for name in chosen}
    for seed, test in track(enumerate(tests), "Simulating", seeds, "seed"):
        start = unlabelled_pool(project, embedded, ~test)
        tested = embedded.only(test)
        _, patches = tested.for_heads()
        for name, strategy in chosen.items():
            for step, pool in enumerate(replay(start, truth[~test], strategy, batch, budget, seed)):
                probabilities = pool.predict(tested.features, patches)
                predicted[name][seed, step, test] = pool.head.decide(probabilities)
    classes = len(project.scale.classes)
    curves = {name: Curve(budgets, predicted[name], truth, groups, classes) for name in chosen}
    goal = target or float(curves["random"].mean(metrics.macro_f1)[-1])
    results = [
        StrategyResult(
            name,
            curve.scores(metrics.macro_f1),
            curve.scores(metrics.accuracy),
            curve.gains_over(curves["random"], metrics.macro_f1),
            curve.labels_to_reach(goal, metrics.macro_f1),
        )
        for name, curve in curves.items()
    ]
    simulation = Simulation(budgets, seeds, int(tests[0].sum()), goal, results)
    write_whole(project.folder / SAVED, json.dumps(asdict(simulation)).encode())
    return simulation


def unlabelled_pool(project: Project, embedded: Embedded, members: Bools) -> Pool:
    """Some of the photos, as the live loop sees them before its first label."""
    part = embedded.only(members)
    return as_pool(project, part, TrainingSet(part.photos, {}, (), project.settings.seed))
