"""The networks behind an encoder."""

import functools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from active_learning.arrays import Floats
from active_learning.patches import Layer, packed
from workbench.features.colour import BINS, ColourHistograms
from workbench.features.hardware import device, has_bfloat16, mixed_precision, suit_hardware
from workbench.features.spec import COLOUR, Branch, Layout
from workbench.features.trunk import Trunk
from workbench.store.project import Project

FINEST_STRIDE, CNN_CHANNELS, TRANSFORMER_CHANNELS = 8, 128, 192
"""Bounds on the layers that are cached patch by patch, which keep a photo under 200 kB."""


def as_images(pixels: NDArray[np.uint8]) -> Tensor:
    """Photos x height x width x RGB bytes, as the float batch that networks take."""
    return torch.from_numpy(pixels).to(device()).permute(0, 3, 1, 2).float()


class BranchNetwork(nn.Module):
    """Images in, a branch's feature blocks out."""

    layout: Layout

    @property
    def suits_bfloat16(self) -> bool:
        return False

    def embed(self, pixels: NDArray[np.uint8], exact: bool = False) -> tuple[Floats, Floats]:
        """Features, and packed patches, for the cache."""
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
        return self(as_images(pixels)).cpu().numpy(), np.zeros((len(pixels), 0), np.uint8)


class BackboneNetwork(BranchNetwork):
    def __init__(self, trunk: Trunk, size: tuple[int, int], reduce: int = 1) -> None:
        super().__init__()
        self.trunk, self.size, self.reduce = trunk, size, reduce
        widths = trunk.channels * 2 + (trunk.channels[-1:] if trunk.has_token else [])
        self.layout = Layout(widths, patch_channels(trunk))

    @property
    def suits_bfloat16(self) -> bool:
        """It saves a CNN little, and moves its features so far that good photos look foreign."""
        return self.trunk.is_transformer and has_bfloat16()

    def maps_and_features(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        if self.reduce > 1:
            images = functional.avg_pool2d(images, self.reduce)
        size = (self.size[0] // self.reduce, self.size[1] // self.reduce)
        maps, tokens = self.trunk(self.trunk.fitted(images, size))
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
        with mixed_precision(self.suits_bfloat16 and not exact):
            maps, features = self.maps_and_features(as_images(pixels))
        layers = [one.permute(0, 2, 3, 1).cpu().numpy() for one in patch_layers(self.trunk, maps)]
        photos = (packed([Layer.of(one) for one in own]) for own in zip(*layers, strict=True))
        return features.cpu().numpy(), np.stack([np.frombuffer(one, np.uint8) for one in photos])


def patch_layers(trunk: Trunk, maps: Sequence[Tensor]) -> list[Tensor]:
    """What meters read: a CNN's two finest maps, or the sum of a transformer's last ones."""
    if trunk.is_transformer:
        return [functools.reduce(torch.add, [one[:, :TRANSFORMER_CHANNELS] for one in maps[-3:]])]
    return [maps[tap][:, :CNN_CHANNELS] for tap in _fine_taps(trunk)]


def patch_channels(trunk: Trunk) -> list[int]:
    if trunk.is_transformer:
        return [min(trunk.channels[0], TRANSFORMER_CHANNELS)]
    return [min(trunk.channels[tap], CNN_CHANNELS) for tap in _fine_taps(trunk)]


def _fine_taps(trunk: Trunk) -> list[int]:
    strides = trunk.body.feature_info.reduction()
    return [tap for tap, stride in enumerate(strides) if stride >= FINEST_STRIDE][:2] or [-1]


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
    return BackboneNetwork(load_trunk(project, branch, size), size, branch.reduce).eval()
