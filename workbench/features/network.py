"""The networks behind an encoder."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from active_learning.arrays import Floats
from workbench.features.colour import BINS, ColourHistograms
from workbench.features.hardware import device, mixed_precision, suit_hardware
from workbench.features.spec import COLOUR, Branch, Layout, map_grid
from workbench.features.trunk import Trunk
from workbench.store.project import Project

WIDEST_MAP = 400
"""Channels. Wider maps would fill the cache."""


def as_images(pixels: NDArray[np.uint8]) -> Tensor:
    """Photos x height x width x RGB bytes, as the float batch that networks take."""
    return torch.from_numpy(pixels).to(device()).permute(0, 3, 1, 2).float()


class BranchNetwork(nn.Module):
    """Images in, a branch's feature blocks out."""

    layout: Layout

    def embed(self, pixels: NDArray[np.uint8], exact: bool = False) -> tuple[Floats, Floats]:
        """Features and activations, for the cache."""
        raise NotImplementedError


class ColourNetwork(BranchNetwork):
    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.histograms = ColourHistograms(size[0])
        self.layout = Layout([BINS, BINS], [])

    def forward(self, images: Tensor) -> Tensor:
        return self.histograms.forward(images)

    @torch.inference_mode()
    def embed(self, pixels: NDArray[np.uint8], exact: bool = False) -> tuple[Floats, Floats]:
        return self(as_images(pixels)).cpu().numpy(), np.zeros((len(pixels), 0))


class BackboneNetwork(BranchNetwork):
    def __init__(self, trunk: Trunk, size: tuple[int, int]) -> None:
        super().__init__()
        self.trunk, self.size = trunk, size
        mapped = [1, 2] if trunk.channels[2] <= WIDEST_MAP else [0, 1]
        self.layout = Layout(trunk.channels * 2 + trunk.channels[-1:] * trunk.has_token, mapped)

    def maps_and_features(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        maps, tokens = self.trunk(self.trunk.fitted(images, self.size))
        maps = [one.float() for one in maps]
        means = [one.mean((2, 3), keepdim=True) for one in maps]
        offsets = [one - mean for one, mean in zip(maps, means, strict=True)]
        spreads = [((offset * offset).mean((2, 3)) + 1e-4).sqrt() for offset in offsets]
        blocks = [*(mean.flatten(1) for mean in means), *spreads, *(t.float() for t in tokens)]
        return maps, torch.cat(blocks, 1)

    def forward(self, images: Tensor) -> Tensor:
        return self.maps_and_features(images)[1]

    @torch.inference_mode()
    def embed(self, pixels: NDArray[np.uint8], exact: bool = False) -> tuple[Floats, Floats]:
        with mixed_precision(not exact):
            maps, features = self.maps_and_features(as_images(pixels))
        grid = map_grid(self.size)
        cells = [functional.adaptive_avg_pool2d(maps[at], grid) for at in self.layout.mapped]
        return features.cpu().numpy(), torch.cat(cells, 1).flatten(2).mT.cpu().numpy()


def load_trunk(
    project: Project, branch: Branch, size: tuple[int, int], pretrained: bool = True
) -> Trunk:
    weights = project.folder / "models" / branch.weights if branch.weights else None
    zoomed = (round(size[0] * branch.zoom), round(size[1] * branch.zoom))
    trunk = Trunk(branch.name, zoomed, weights, pretrained, branch.shallow)
    suit_hardware(trunk)
    return trunk


def load_branch(project: Project, branch: Branch, size: tuple[int, int]) -> BranchNetwork:
    if branch.name == COLOUR:
        return ColourNetwork(size)
    return BackboneNetwork(load_trunk(project, branch, size), size).eval()
