"""Do held-out scores tell the truth, and how often does each gate adopt a worse model?"""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np

from active_learning import gates, metrics
from active_learning.arrays import Floats
from active_learning.simulation import replay
from active_learning.space import Space
from active_learning.stacking import Stack
from active_learning.strategies import STRATEGIES
from benchmarks.data import TASKS, Task, remembered, task
from benchmarks.report import over_seeds, table
from workbench.models.model import blended
from workbench.support.formatting import points

SEEDS, LABELS = 10, [30, 60, 150]
GATE_SETS, GATE_LABELS = ["coffee", "lesions", "weeds"], 100
BLOCKS = {
    "all": range(17),
    "DINOv2": range(9),
    "MobileNetV3": range(9, 15),
    "no DINOv2": range(9, 17),
}
"""Encoders of differing merit, which stand in for pretrained backbones and fine-tuned networks."""
CLEARLY = 0.01
"""Of macro-F1 on unseen photos: a model that is lower by this much is worse."""


def resplit(name: str) -> Task:
    """All of a set's photos, split anew for each seed, so that no one split's luck counts."""
    return replace(task(name), tuning=True)


def one_seed(name: str, seed: int) -> list[list[float]]:
    """For each number of random labels: held-out accuracy, the true one, and mean confidence."""
    data, found = resplit(name), []
    start, truth = data.start(seed), data.truth[data.held(seed)]
    for count in LABELS:
        pool = start.labelled(
            np.random.default_rng([seed, count]).permutation(len(start.answers))[:count]
        )
        held_out, unseen = pool.head.held_out, start.probabilities(pool)
        right = pool.head.decide(held_out) == pool.labels, pool.head.decide(unseen) == truth
        likeliest = np.mean(unseen.argmax(axis=1) == truth)
        found.append([right[0].mean(), right[1].mean(), unseen.max(axis=1).mean() - likeliest])
    return found


def held_out_scores() -> None:
    rows = []
    for name in TASKS:
        found = np.array(
            [remembered(f"honesty {name} {s}", partial(one_seed, name, s)) for s in range(SEEDS)]
        )
        gaps = (points(over_seeds(one)) for one in (found[..., 0] - found[..., 1]).T)
        rows.append(
            [name, *gaps, ", ".join(f"{100 * one:+.1f}" for one in found[..., 2].mean(axis=0))]
        )
    header = [f"Held out less true, {count} labels" for count in LABELS]
    table("On random labels", ["Set", *header, "Confidence less accuracy"], rows)


def one_season(name: str, seed: int) -> dict[str, list[tuple[bool, float]]]:
    """By gate: for each pair of models, whether it adopts the second, and the true gain."""
    data = resplit(name)
    start, truth, classes = data.start(seed), data.truth[data.held(seed)], len(data.classes)
    first = replace(start.pool, patches=None)
    *_, picked = replay(first, start.answers, STRATEGIES["default"], 20, GATE_LABELS, seed)
    labels, groups, space = picked.labels, picked.groups[picked.labelled], picked.space
    models = []
    for blocks in BLOCKS.values():
        columns = np.r_[tuple(space.blocks[block] for block in blocks)]
        pool = replace(
            picked, space=Space(space.features[:, columns], [space.widths[b] for b in blocks])
        )
        models.append((pool.head, pool.predict(start.features[:, columns], None)))

    def f1(head: Stack, probabilities: Floats) -> float:
        return float(
            metrics.macro_f1(metrics.confusion(truth, head.decide(probabilities), classes))
        )

    found, fifth = defaultdict(list), np.arange(len(labels)) % 5 == 0
    missed = metrics.missed(classes, 0) if data.ordered else None
    for (old, before), (new, after) in permutations(models, 2):
        change = f1(new, after) - f1(old, before)
        gain = gates.log_loss_gain(new.held_out, old.held_out, labels, groups)
        found["A pretrained backbone"].append((gates.wins(gain, in_use=False), change))
        both = blended(old.held_out, new.held_out)
        gain = gates.log_loss_gain(both[fifth], old.held_out[fifth], labels[fifth], groups[fifth])
        joined = f1(old, blended(before, after)) - f1(old, before)
        found["A fine-tuned network"].append((gates.wins(gain, in_use=True), joined))
        predicted = (head.decide(head.held_out) for head in (new, old))
        changes = gates.regressions(
            labels, next(predicted), next(predicted), groups, classes, missed
        )
        found["Promotion"].append((not gates.shown_worse(*changes, margin=0.01), change))
    return found


def gate_errors() -> None:
    seasons = [
        remembered(f"gates {name} {seed}", partial(one_season, name, seed))
        for name in GATE_SETS
        for seed in range(SEEDS)
    ]
    rows = []
    for gate in seasons[0]:
        adopted, gain = np.concatenate([season[gate] for season in seasons]).T
        kinds = (gain < -CLEARLY, gain < -5 * CLEARLY, gain > CLEARLY)
        rows.append([gate, *(f"{adopted[kind].mean():.0%} of {kind.sum()}" for kind in kinds)])
    header = ["Gate", "Worse by over 1 point", "By over 5", "Better by over 1"]
    table(f"Models adopted, on {GATE_LABELS} picked labels", header, rows)


def main() -> None:
    held_out_scores()
    gate_errors()
