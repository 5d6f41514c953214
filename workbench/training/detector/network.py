"""A small anchor-free detector for one class: centres as peaks of a heat map (Zhou et al. 2019)."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from active_learning.arrays import Floats
from swav.views import relit, uniform
from workbench.features.decoding import Pixels
from workbench.features.hardware import device, mixed_precision, suit_training
from workbench.features.network import as_images
from workbench.features.trunk import Trunk

WIDTH, STRIDE, BATCH = 48, 4, 8
USUAL_REACH = 12.0
"""Pixels from a box's centre to its sides, before anything is learnt."""
ZOOM = (0.75, 1.3)


class CentreNet(nn.Module):
    cells: Tensor

    def __init__(self, trunk: Trunk, size: tuple[int, int]) -> None:
        super().__init__()
        self.trunk, self.size = trunk, size
        self.lateral = nn.ModuleList(_block(channels, 1) for channels in trunk.channels)
        self.smooth = nn.ModuleList(_block(WIDTH, 3) for _ in trunk.channels[1:])
        last = nn.Conv2d(WIDTH, 5, 1)
        nn.init.normal_(last.weight, std=0.01)
        last.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))
        self.head = last
        across, down = (torch.arange(STRIDE / 2, side, STRIDE) for side in size)
        self.register_buffer("cells", torch.cartesian_prod(down, across).flip(1), persistent=False)
        self.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        suit_training(trunk)

    def outputs(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The heat's logits as a map, and each cell's box as corners in pixels."""
        with mixed_precision(self.training):
            maps = self.trunk(images)[0]
            *finer, merged = (layer(one) for layer, one in zip(self.lateral, maps, strict=True))
            for smooth, one in zip(self.smooth, reversed(finer), strict=True):
                merged = smooth(one + functional.interpolate(merged, scale_factor=2))
        found = self.head(merged.float())
        reach = USUAL_REACH * found[:, 1:].flatten(2).transpose(1, 2).clamp(max=5).exp()
        return found[:, :1], torch.cat(
            [self.cells - reach[..., :2], self.cells + reach[..., 2:]], 2
        )

    def forward(self, images: Tensor, heat: Tensor, corners: Tensor, weights: Tensor) -> Tensor:
        logits, boxes = self.outputs(images)
        logits, peaks = logits.flatten(1), heat == 1
        hit = -functional.logsigmoid(logits) * (1 - logits.sigmoid()) ** 2
        alarm = -functional.logsigmoid(-logits) * logits.sigmoid() ** 2 * (1 - heat) ** 4
        near = weights > 0
        misfit = generalized_box_iou_loss(boxes[near], corners[near]) @ weights[near]
        return (torch.where(peaks, hit, alarm).sum() + 3 * misfit) / peaks.sum().clamp(min=1)  # type: ignore[no-any-return]

    def batch(
        self, pixels: Pixels, boxes: Sequence[Floats], rng: torch.Generator
    ) -> tuple[Tensor, ...]:
        """Flipped, zoomed and shifted photos with their targets. `boxes` are in pixels."""
        rows = torch.randint(len(pixels), (BATCH,), generator=rng).tolist()
        zoom = uniform(*ZOOM, BATCH, 1, rng=rng) * uniform(-1, 1, BATCH, 2, rng=rng).sign()
        shift, half = uniform(-0.15, 0.15, BATCH, 2, rng=rng), torch.tensor(self.size) / 2
        theta = torch.cat([torch.diag_embed(1 / zoom), shift[:, :, None]], 2).to(device())
        images = as_images(pixels[rows])
        grid = functional.affine_grid(theta, list(images.shape), align_corners=False)
        images = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
        targets = []
        for row, factor, offset in zip(rows, zoom, shift, strict=True):
            points = torch.tensor(boxes[row], dtype=torch.float32).view(-1, 2, 2)
            moved = ((points / half - 1 - offset) * factor + 1) * half
            ends = moved.sort(dim=1).values.clamp(0 * half, 2 * half)
            targets.append(self._targets(ends[(ends[:, 1] - ends[:, 0] > 1).all(1)].to(device())))
        images = relit(images, rng).contiguous(memory_format=torch.channels_last)
        return images, *map(torch.stack, zip(*targets, strict=True))

    def _targets(self, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each cell: its heat, the box that it should give, and how much that box counts."""
        if not len(boxes):
            nothing = torch.zeros_like(self.cells[:, 0])
            return nothing, self.cells.repeat(1, 2), nothing
        centres = (boxes.mean(1) // STRIDE + 0.5) * STRIDE
        spread = ((boxes[:, 1] - boxes[:, 0]) / 8).clamp(min=STRIDE / 2)
        bells = (-(((self.cells[:, None] - centres) / spread) ** 2).sum(2) / 2).exp()
        heat, owner = bells.max(1)
        return heat, boxes.flatten(1)[owner], (heat > 0.2) * heat / bells.sum(0)[owner]

    def as_onnx(self) -> bytes:
        """With the input and the output of a one-class YOLO model."""
        buffer: Any = io.BytesIO()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            example = torch.zeros(1, 3, self.size[1], self.size[0])
            torch.onnx.export(
                _Exported(self).cpu().eval(), (example,), buffer, opset_version=13, dynamo=False
            )
        return bytes(buffer.getvalue())


class _Exported(nn.Module):
    def __init__(self, network: CentreNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        logits, boxes = self.network.outputs(255 * images)
        scores = logits.sigmoid() * (logits == functional.max_pool2d(logits, 3, 1, 1))
        near, far = boxes.transpose(1, 2).split(2, 1)
        return torch.cat([(near + far) / 2, far - near, scores.flatten(2)], 1)


def _block(channels: int, kernel: int) -> nn.Module:
    layer = nn.Conv2d(channels, WIDTH, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(WIDTH), nn.ReLU())
