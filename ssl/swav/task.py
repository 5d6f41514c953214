"""What a training loop needs to run SwAV: the loss, its parameters, its batches and a check."""

import math
from collections import deque
from collections.abc import Iterable
from statistics import fmean

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from swav.model import Swav
from swav.recipe import Recipe
from swav.views import multi_crop, regions

PROTOTYPES_FROZEN_UNTIL = 0.1
BACKBONE_FROZEN_UNTIL = 0.05
WINDOW = 50


class Task:
    """Minimising `module(*batch(rng))` trains the backbone in place.

    `photos` is photos x height x width x RGB. `interest` is a coarse map of each, from 0 to 1,
    and draws tiles towards where it is high.
    """

    def __init__(
        self,
        backbone: nn.Module,
        width: int,
        photos: NDArray[np.uint8],
        recipe: Recipe,
        interest: NDArray[np.float16] | None = None,
    ) -> None:
        self._photos, self._recipe, self._interest = photos, recipe, interest
        self._device = next(backbone.parameters()).device
        self.module = Swav(backbone, width, recipe).to(self._device)
        self.steps = math.ceil(recipe.epochs * len(photos) / recipe.batch)
        self._recent: deque[float] = deque(maxlen=WINDOW)

    @property
    def stages(self) -> list[tuple[Iterable[nn.Parameter], float, float]]:
        """Parameters, their learning rate, and the share of the budget at which they start."""
        module, recipe = self.module, self._recipe
        return [
            (module.backbone.parameters(), recipe.backbone_rate, BACKBONE_FROZEN_UNTIL),
            (module.projection.parameters(), recipe.head_rate, 0.0),
            (module.prototypes.parameters(), recipe.head_rate, PROTOTYPES_FROZEN_UNTIL),
        ]

    def batch(self, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        rows = torch.randint(len(self._photos), (self._recipe.batch,), generator=rng).numpy()
        interest = None if self._interest is None else torch.from_numpy(self._interest[rows])
        tiles = regions(torch.from_numpy(self._photos[rows]), self._recipe.tile, rng, interest)
        return multi_crop(tiles.to(self._device).permute(0, 3, 1, 2).float(), self._recipe, rng)

    def smoothed(self, loss: float) -> float:
        """Takes each step's loss."""
        self._recent.append(loss)
        return fmean(self._recent)

    def has_collapsed(self, done: float) -> bool:
        """A loss that stays at ln(prototypes) is that of guessing."""
        chance, recent = math.log(self._recipe.prototypes), self._recent
        if len(recent) == WINDOW and all(abs(loss - chance) < 0.02 for loss in recent):
            return True
        alike = done > PROTOTYPES_FROZEN_UNTIL and self.module.variety < 1e-3
        return alike or not math.isfinite(recent[-1])
