"""Runs SwAV, and stops it if it collapses."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from swav.loop import Stage, Step, agreed, join_processes, optimise
from swav.model import Swav
from swav.recipe import Recipe
from swav.views import multi_crop, regions

PROTOTYPES_FROZEN_UNTIL = 0.1
BACKBONE_FROZEN_UNTIL = 0.05
WINDOW = 50


class Collapsed(RuntimeError):
    """Every photo is given the same assignment, so nothing is learnt."""


def pretrain(
    backbone: nn.Module,
    width: int,
    photos: NDArray[np.uint8],
    recipe: Recipe,
    seconds: float,
    seed: int = 0,
    checkpoint: Path | None = None,
) -> Iterator[Step]:
    """Trains `backbone` in place on photos x height x width x RGB; yields the smoothed loss."""
    device = next(backbone.parameters()).device
    torch.manual_seed(seed)
    model = Swav(backbone, width, recipe).to(device)
    stages = [
        Stage(backbone.parameters(), recipe.backbone_rate, BACKBONE_FROZEN_UNTIL),
        Stage(model.projection.parameters(), recipe.head_rate),
        Stage(model.prototypes.parameters(), recipe.head_rate, PROTOTYPES_FROZEN_UNTIL),
    ]

    def batch(rng: torch.Generator) -> tuple[Tensor, Tensor]:
        rows = torch.randint(len(photos), (recipe.batch,), generator=rng).numpy()
        tiles = regions(torch.from_numpy(photos[rows]), recipe.tile, rng)
        return multi_crop(tiles.to(device).permute(0, 3, 1, 2).float(), recipe, rng)

    steps = math.ceil(recipe.epochs * len(photos) / recipe.batch / join_processes()[1])
    recent: deque[float] = deque(maxlen=WINDOW)
    for step in optimise(model, stages, batch, seconds, steps, seed, checkpoint):
        recent.append(step.loss)
        chance = math.log(recipe.prototypes)
        stuck = len(recent) == WINDOW and all(abs(loss - chance) < 0.02 for loss in recent)
        stuck |= step.done > PROTOTYPES_FROZEN_UNTIL and model.variety < 1e-3
        if agreed(stuck or not math.isfinite(step.loss)):
            raise Collapsed(
                f"SwAV collapsed: its loss is {step.loss:.2f}, and guessing gives {chance:.2f}. "
                "The photos may be blank or all alike. Add more varied ones, or start from "
                "pretrained weights."
            )
        yield replace(step, loss=fmean(recent))
