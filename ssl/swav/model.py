"""The backbone with SwAV's projection, prototypes, queue and loss (Caron et al. 2020)."""

import torch
from lightly.loss import SwaVLoss
from lightly.models.modules import SwaVProjectionHead, SwaVPrototypes
from lightly.models.modules.memory_bank import MemoryBankModule
from torch import Tensor, nn
from torch.nn import functional

from swav.recipe import Recipe

PROJECTION = 128


class Swav(nn.Module):
    """`backbone` maps images of any size to `width` features. A forward pass gives the loss."""

    def __init__(self, backbone: nn.Module, width: int, recipe: Recipe) -> None:
        super().__init__()
        self.backbone, self.recipe = backbone, recipe
        self.projection = SwaVProjectionHead(width, 512, PROJECTION)
        self.prototypes = SwaVPrototypes(PROJECTION, recipe.prototypes)
        self.queues = nn.ModuleList(MemoryBankModule((recipe.queue, PROJECTION)) for _ in range(2))
        self.queued = 0
        self.variety = 1.0
        """How much the last batch's photos differed from each other, once projected."""
        self.criterion = SwaVLoss(sinkhorn_gather_distributed=True)
        self.backbone.train(not recipe.freeze_normalisation)

    def forward(self, large: Tensor, small: Tensor) -> Tensor:
        count = len(large) // 2
        features = torch.cat([self.backbone(large), self.backbone(small)])
        projected = functional.normalize(self.projection(features), dim=1)
        self.prototypes.normalize()
        scores = list(self.prototypes(projected).split(count))
        earlier = None
        with torch.no_grad():
            views = zip(self.queues, projected.split(count), strict=False)
            banks = [queue(view, update=True)[1] for queue, view in views]
            if self.recipe.queue and self.queued >= self.recipe.queue:  # Before that it is noise.
                earlier = [self.prototypes(bank.T) for bank in banks]
        self.queued += count
        self.variety = float(projected[:count].detach().std(0).norm())
        loss: Tensor = self.criterion(scores[:2], scores[2:], earlier).squeeze()
        return loss
