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
from swav.loop import Step, agreed
from workbench.features.network import load_trunk
from workbench.features.spec import Branch
from workbench.models.model import store_file
from workbench.training.learner import Learner
from workbench.training.lessons import Lesson
from workbench.training.recipe import Network, Stage
from workbench.training.workspace import Workspace, is_first_process, shown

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
    from_scratch: bool = False


@dataclass(frozen=True)
class Fold:
    lesson: Lesson
    """Without the fold's groups, and taught by nothing that saw them."""
    rows: Ints
    """The labelled rows that are held out."""


@dataclass(frozen=True)
class Member:
    """A trained network. Only in the first process does its branch have weights."""

    branch: Branch
    classifier: Classifier
    held_out: Floats
    """Its logits for the fold's rows."""


class Training:
    def __init__(self, space: Workspace, plan: Plan, fold: Fold, share: float) -> None:
        """It may take `share` of the time that is left."""
        self._space, self._plan, self._fold = space, plan, fold
        self._deadline = time.monotonic() + space.seconds(share)
        torch.manual_seed(plan.seed)
        trunk = load_trunk(space.project, plan.branch, plan.size, not plan.from_scratch)
        self._learner = Learner(trunk, plan.size, fold.lesson.targets.shape[1], plan.settings)
        self._sharpness = 1.0
        self._held_out: Floats = fold.lesson.targets[:0]

    def run(self, everything: Lesson | None = None) -> "Training":
        """Given `everything`, it ends with a short, gentle stage that holds nothing out."""
        stages, fold = self._plan.settings.stages, self._fold
        costs = [stage.epochs * (FROZEN_COST if stage.layers == 0 else 1) for stage in stages]
        costs += [sum(costs) * FINISHING_SHARE / (1 - FINISHING_SHARE)] * bool(everything)
        for number, stage in enumerate(stages):
            self._study(fold.lesson, stage, number, costs, validate=len(fold.rows) > 0)
        if len(fold.rows):
            scored, truth = self._scored()
            self._sharpness = fit_sharpness(self._held_out[scored], truth)
        if everything:
            last = stages[-1]
            gentle = {
                "epochs": FINISHING_SHARE * last.epochs,
                "rate": FINISHING_PACE * last.rate,
                "head_rate": FINISHING_PACE * (last.head_rate or last.rate),
            }
            self._study(everything, last.model_copy(update=gentle), len(stages), costs, False)
        return self

    def logits(self, rows: Ints) -> Floats:
        return self._sharpness * self._learner.examine(self._fold.lesson.pixels, rows)

    def member(self) -> Member:
        weights = None
        if is_first_process():
            weights = store_file(self._space.project, "backbone", self._learner.trunk.as_bytes())
        return Member(
            replace(self._plan.branch, weights=weights),
            self._learner.as_classifier(self._sharpness),
            self._sharpness * self._held_out,
        )

    def _study(
        self, lesson: Lesson, stage: Stage, number: int, costs: list[float], validate: bool
    ) -> None:
        seconds = max(self._deadline - time.monotonic(), 0.1) * costs[number] / sum(costs[number:])
        checkpoint = self._space.checkpoint_for(
            self._plan,
            number,
            [lesson.photos[row].key for row in (*lesson.labelled, *lesson.guessed)],
            lesson.targets[lesson.labelled].tobytes(),
        )
        steps = self._learner.study(lesson, stage, seconds, self._plan.seed + number, checkpoint)
        steps = shown(steps, f"Training {self._plan.branch.name}, stage {number + 1}")
        if validate:
            self._stop_early(steps, stage)
        else:
            for _ in steps:
                pass

    def _scored(self) -> tuple[Ints, Ints]:
        """Which of the fold's rows have a class that this network is to name, and that class."""
        targets = self._fold.lesson.targets[self._fold.rows]
        rows, classes = np.nonzero(targets)
        return rows, classes

    def _check(self) -> float:
        self._held_out = self._learner.examine(self._fold.lesson.pixels, self._fold.rows)
        return float(agreed(float(-log_softmax(self._held_out, axis=1)[self._scored()].sum())))

    def _stop_early(self, steps: Iterable[Step], stage: Stage) -> None:
        """Trains until the fold shows clear over-fitting or, with `patience`, no more progress.

        Small differences on a small fold are noise. Acting on them would cost the annealing at
        the end, and would make the fold flatter the network.
        """
        worse, patience = CLEARLY_WORSE, PATIENCE
        if stage.patience:
            worse, patience = 1.0, math.ceil(CHECKS * stage.patience / stage.epochs)
        best, best_state, checked, strikes, seen = np.inf, {}, CHECKS // 3, 0, 0
        for step in steps:
            # A check is not worth its time before several times as many photos have been learnt.
            due = (step.number - seen) * self._plan.settings.batch > 2 * len(self._fold.rows)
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
