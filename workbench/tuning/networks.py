"""Fine-tunes one network: validated on a grouped fold, then finished on every label."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import log_softmax, softmax

from active_learning.arrays import Floats, Ints
from active_learning.calibration import fit_link
from swav.loop import Step, agreed
from workbench.backbones.network import load_trunk
from workbench.backbones.spec import Branch, Encoder
from workbench.project.folder import Project
from workbench.training.model import Model, store_file
from workbench.tuning import workspace
from workbench.tuning.learner import Learner, Lesson

EPOCHS = 30
FINISHING_SHARE, FINISHING_PACE = 0.2, 0.25
CHECKS, PATIENCE, CLEARLY_WORSE = 10, 3, 1.25


@dataclass(frozen=True)
class Plan:
    branch: Branch
    size: tuple[int, int]
    seconds: float
    seed: int
    from_scratch: bool = False


@dataclass(frozen=True)
class Validation:
    rows: Ints
    """The labelled rows of the fold."""
    lesson: Lesson
    """Without the fold's groups, and taught by a head that never saw them."""


def train_network(
    project: Project, plan: Plan, lesson: Lesson, ids: list[str], validation: Validation | None
) -> Model:
    """`ids` names the photo in each row. Only the first process gets usable weights."""
    scale = project.scale
    torch.manual_seed(plan.seed)
    trunk = load_trunk(project, plan.branch, plan.size, pretrained=not plan.from_scratch)
    learner = Learner(trunk, plan.size, len(scale.classes), scale.ordered)
    held_out = {ids[row]: np.full(len(scale.classes), np.nan) for row in lesson.labelled}
    described = (replace(plan, seconds=0), ids, lesson.targets[lesson.labelled].tobytes())
    checkpoint = workspace.checkpoint_for(project, *described)
    share, pace, sharpness = 1.0, 1.0, 1.0
    if validation:
        share, pace = FINISHING_SHARE, FINISHING_PACE
        steps = learner.study(
            validation.lesson, (1 - share) * plan.seconds, EPOCHS, 1.0, plan.seed, checkpoint
        )
        truth = lesson.targets[validation.rows].argmax(axis=1)
        logits = _stopped_early(learner, workspace.shown(steps, "Fine-tuning"), validation, truth)
        slopes, _ = fit_link(logits[:, :, None], truth, np.ones(1), np.full(1, 0.3), 1e-3)
        sharpness = float(slopes[0])
        for row, shares in zip(validation.rows, softmax(sharpness * logits, axis=1), strict=True):
            held_out[ids[row]] = shares
    last = workspace.checkpoint_for(project, "all labels", *described)
    steps = learner.study(lesson, share * plan.seconds, share * EPOCHS, pace, plan.seed + 1, last)
    for _ in workspace.shown(steps, "Learning from every label"):
        pass
    weights = None
    if workspace.is_first_process():
        weights = store_file(project, "backbone", trunk.as_bytes())
        for finished in (checkpoint, last):
            finished.unlink(missing_ok=True)
    encoder = Encoder((replace(plan.branch, weights=weights),), *plan.size)
    return Model(scale.classes, encoder, learner.as_classifier(sharpness), held_out)


def _stopped_early(
    learner: Learner, steps: Iterable[Step], validation: Validation, truth: Ints
) -> Floats:
    """Trains until the fold shows clear over-fitting, and returns the fold's logits.

    Small differences on a small fold are noise. Acting on them would cost the annealing at the
    end, and would make the fold flatter the network.
    """

    def check() -> tuple[float, Floats]:
        logits = learner.examine(validation.lesson.pixels, validation.rows)
        loss = -log_softmax(logits, axis=1)[np.arange(len(truth)), truth].mean()
        return agreed(float(loss)), logits

    best, best_state, checked, strikes = np.inf, {}, CHECKS // 3, 0
    for step in steps:
        if int(step.done * CHECKS) > checked:
            checked, (loss, _) = int(step.done * CHECKS), check()
            strikes = strikes + 1 if loss > CLEARLY_WORSE * best else 0
            if loss < best:
                best, best_state = loss, copy.deepcopy(learner.state_dict())
            if strikes == PATIENCE:
                break
    loss, logits = check()
    if loss > CLEARLY_WORSE * best:
        learner.load_state_dict(best_state)
        return check()[1]
    return logits
