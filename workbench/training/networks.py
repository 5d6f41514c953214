"""Trains one network, stage by stage, and validates it on a grouped fold."""

import copy
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import log_softmax

from active_learning.arrays import Floats, Ints
from active_learning.calibration import fit_sharpness
from active_learning.classifier import Classifier
from active_learning.patches import Meter
from workbench.features.network import load_trunk
from workbench.features.spec import Branch
from workbench.models.storing import store_file
from workbench.support.distributed import agreed, is_first_process
from workbench.training.datasets import Dataset
from workbench.training.learner import Learner
from workbench.training.loop import Step
from workbench.training.recipe import Network, Stage
from workbench.training.workspace import Workspace, shown

FINISHING_SHARE, FINISHING_PACE = 0.2, 0.25
CHECKS, PATIENCE, CLEARLY_WORSE = 10, 3, 1.25
FROZEN_COST = 0.3
"""Of an epoch in which every layer learns."""


@dataclass(frozen=True)
class Plan:
    branch: Branch
    size: tuple[int, int]
    settings: Network
    seed: int


@dataclass(frozen=True)
class Fold:
    dataset: Dataset
    """Without the fold's groups, and taught by nothing that saw them."""
    validation: Ints
    """Labelled rows that stop the training and calibrate the network."""
    held_out: Ints
    """Labelled rows that take no part in either, and so can judge it."""


@dataclass(frozen=True)
class Member:
    """A trained network. Only in the first process does its branch have weights."""

    branch: Branch
    classifier: Classifier
    meter: Meter | None
    validation: Floats
    """Its logits for the fold's two sets of rows."""
    held_out: Floats


class Training:
    def __init__(self, space: Workspace, plan: Plan, fold: Fold, share: float) -> None:
        """It may take `share` of the time that is left."""
        self._space, self._plan, self._fold = space, plan, fold
        self._seconds = space.seconds(share)
        torch.manual_seed(plan.seed)
        trunk = load_trunk(space.project, plan.branch, plan.size, not plan.settings.from_scratch)
        damage, classes = fold.dataset.damage, fold.dataset.targets.shape[1]
        usual = None if damage is None else float(damage.mean(dtype=float))
        self._learner = Learner(trunk, plan.size, classes, plan.settings, usual)
        self._sharpness = 1.0
        self._validation: Floats = fold.dataset.targets[:0]
        self._held_out = self._validation
        stages = plan.settings.stages
        self._costs = [stage.epochs * (FROZEN_COST if stage.layers == 0 else 1) for stage in stages]
        if plan.settings.finish_on_all:
            self._costs.append(sum(self._costs) * FINISHING_SHARE / (1 - FINISHING_SHARE))

    def run(self) -> Training:
        """Learns from the fold's dataset alone."""
        fold = self._fold
        for number, stage in enumerate(self._plan.settings.stages):
            self._fit_stage(fold.dataset, stage, number, validate=len(fold.validation) > 0)
        if len(fold.validation):
            scored, truth = self._scored()
            self._sharpness = fit_sharpness(self._validation[scored], truth)
        if len(fold.held_out):
            self._held_out = self.logits(fold.held_out)
        return self

    def finish(self, everything: Dataset) -> None:
        """A short, gentle stage that holds nothing out. The held-out logits stay as they were."""
        stages = self._plan.settings.stages
        last = stages[-1]
        gentle = {
            "epochs": FINISHING_SHARE * last.epochs,
            "rate": FINISHING_PACE * last.rate,
            "head_rate": FINISHING_PACE * (last.head_rate or last.rate),
        }
        self._fit_stage(everything, last.model_copy(update=gentle), len(stages), validate=False)

    def logits(self, rows: Ints) -> Floats:
        return self._sharpness * self._learner.predict(self._fold.dataset.pixels, rows)

    def member(self) -> Member:
        weights = None
        if is_first_process():
            weights = store_file(self._space.project, "backbone", self._learner.trunk.as_bytes())
        return Member(
            replace(self._plan.branch, weights=weights),
            *self._learner.as_classifier(self._sharpness),
            self._sharpness * self._validation,
            self._held_out,
        )

    def _fit_stage(self, dataset: Dataset, stage: Stage, number: int, validate: bool) -> None:
        left, costs = max(self._seconds, 0.1), self._costs[number:]
        began = time.monotonic()
        seconds = left * costs[0] / sum(costs)
        checkpoint = self._space.checkpoint_for(
            self._plan,
            number,
            [dataset.photos[row].key for row in (*dataset.labelled, *dataset.guessed)],
            dataset.targets[dataset.labelled].tobytes(),
        )
        steps = self._learner.fit(dataset, stage, seconds, self._plan.seed + number, checkpoint)
        steps = shown(steps, f"Training {self._plan.branch.name}, stage {number + 1}")
        if validate:
            self._stop_early(steps, stage)
        else:
            for _ in steps:
                pass
        self._seconds -= time.monotonic() - began

    def _scored(self) -> tuple[Ints, Ints]:
        """Which validation rows have a class that this network is to name, and that class."""
        targets = self._fold.dataset.targets[self._fold.validation]
        rows, classes = np.nonzero(targets)
        return rows, classes

    def _check(self) -> float:
        self._validation = self._learner.predict(self._fold.dataset.pixels, self._fold.validation)
        return float(agreed(float(-log_softmax(self._validation, axis=1)[self._scored()].sum())))

    def _stop_early(self, steps: Iterable[Step], stage: Stage) -> None:
        """Trains until the fold shows clear over-fitting or, with `patience`, no more progress.

        Small differences on a small fold are noise. Acting on them would cost the annealing at
        the end.
        """
        worse, patience = CLEARLY_WORSE, PATIENCE
        if stage.patience:
            worse, patience = 1.0, math.ceil(CHECKS * stage.patience / stage.epochs)
        best, best_state, checked, strikes, seen = np.inf, {}, CHECKS // 3, 0, 0
        for step in steps:
            # A check is not worth its time before several times as many photos have been learnt.
            due = (step.number - seen) * self._plan.settings.batch > 2 * len(self._fold.validation)
            if due and int(step.done * CHECKS) > checked:
                checked, seen, loss = int(step.done * CHECKS), step.number, self._check()
                strikes = strikes + 1 if loss > worse * best else 0
                if loss < best:
                    best, best_state = loss, copy.deepcopy(self._learner.state_dict())
                if strikes == patience:
                    break
        if self._check() > worse * best:
            self._learner.load_state_dict(best_state)
            self._check()
