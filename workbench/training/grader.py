"""A model as one torch module, from pixels to probabilities."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from active_learning.arrays import Floats
from workbench.backbones.network import BackboneNetwork, device, load_branch
from workbench.project.folder import Project
from workbench.training.model import Model

HEAT_CELL = 16


class Grader(nn.Module):
    """Takes photos x height x width x RGB, from 0 to 255.

    After `add_heat_maps` it also returns each class's Grad-CAM, summed over backbones and depths.
    """

    usual_heat: Tensor | None

    def __init__(self, project: Project, model: Model) -> None:
        super().__init__()
        self.size = model.encoder.size
        self.register_buffer("usual_heat", None)
        self.branches = nn.ModuleList(
            load_branch(project, branch, self.size) for branch in model.encoder.branches
        )
        self.head = nn.Linear(*model.classifier.weights.shape)
        self.head.weight.data = torch.tensor(model.classifier.weights.T, dtype=torch.float32)
        self.head.bias.data = torch.tensor(model.classifier.bias, dtype=torch.float32)
        self.to(device()).eval().requires_grad_(False)

    @torch.no_grad()
    def add_heat_maps(self, usual: NDArray[np.uint8]) -> None:
        """The maps are measured from those of some `usual` photos, which removes the background."""
        batches = torch.from_numpy(usual).to(device()).float().split(8)
        heat = torch.cat([sum(self._outputs(batch, True)[1], torch.tensor(0)) for batch in batches])
        self.usual_heat = heat.mean(0, keepdim=True)

    def forward(self, pixels: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        probabilities, evidence = self._outputs(pixels, self.usual_heat is not None)
        if self.usual_heat is None:
            return probabilities
        heat = sum(evidence, -self.usual_heat)
        return probabilities, (heat - heat.mean((2, 3), keepdim=True)).relu()

    def _outputs(self, pixels: Tensor, with_evidence: bool) -> tuple[Tensor, list[Tensor]]:
        images = pixels.permute(0, 3, 1, 2)
        features, evidence, column = [], [], 0
        for branch in self.branches:
            if with_evidence and isinstance(branch, BackboneNetwork):
                maps, pooled = branch.maps_and_features(images)
                evidence += self._evidence(maps, branch.trunk.channels, column)
            else:
                pooled = branch(images)
            features.append(pooled)
            column += int(pooled.shape[1])
        return self.head(torch.cat(features, 1)).softmax(1), evidence

    def _evidence(self, maps: list[Tensor], channels: list[int], column: int) -> list[Tensor]:
        grid = (self.size[1] // HEAT_CELL, self.size[0] // HEAT_CELL)
        kernels = self.head.weight[:, column : column + sum(channels), None, None]
        return [
            functional.interpolate(functional.conv2d(one, kernel), grid, mode="bilinear")
            for one, kernel in zip(maps, kernels.split(channels, 1), strict=True)
        ]

    @torch.inference_mode()
    def probabilities(self, pixels: NDArray[np.uint8]) -> Floats:
        shares: Floats = self(torch.from_numpy(pixels).to(device()).float()).cpu().numpy()
        return shares
