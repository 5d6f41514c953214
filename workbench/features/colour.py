"""Colour histograms of the plant. Damaged area is a share of pixels, and these count pixels."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

LONG_SIDE = 150
RED_GREEN, GREEN_BLUE = (-0.7, 0.9, 12), (-0.4, 2.0, 6)
BINS = RED_GREEN[2] * GREEN_BLUE[2]
USUAL_LEAF = (-0.2, 0.8)


class ColourHistograms(nn.Module):
    """Two histograms of log colour ratios, which shading leaves alone.

    One is absolute. The other is relative to the photo's own mean colour, so it also ignores
    white balance. Grey pixels are mostly background and count for little.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stride = math.ceil(width / LONG_SIDE)

    def forward(self, images: Tensor) -> Tensor:
        logs = (functional.avg_pool2d(images, self.stride) + 8).log().flatten(2)
        red_green, green_blue = logs[:, 0:1] - logs[:, 1:2], logs[:, 1:2] - logs[:, 2:3]
        chroma = (red_green * red_green + green_blue * (green_blue + red_green) + 1e-4).sqrt()
        weight = torch.sigmoid((chroma - 0.25) * 20)
        coloured = weight.mean(2, keepdim=True) + 0.01

        def histogram(first: Tensor, second: Tensor) -> Tensor:
            pairs = (_binned(first, *RED_GREEN) * weight) @ _binned(second, *GREEN_BLUE).transpose(
                1, 2
            )
            return (pairs / coloured * (100 / int(weight.shape[2]))).flatten(1)

        def centred(ratio: Tensor, usual: float) -> Tensor:
            return ratio - (ratio * weight).mean(2, keepdim=True) / coloured + usual

        relative = centred(red_green, USUAL_LEAF[0]), centred(green_blue, USUAL_LEAF[1])
        return torch.cat([histogram(red_green, green_blue), histogram(*relative)], 1)


def _binned(values: Tensor, low: float, high: float, count: int) -> Tensor:
    centres = torch.linspace(low, high, count, device=values.device)[:, None]
    steps = (values - centres) * ((count - 1) / (high - low))
    return torch.softmax(-2 * steps * steps, 1)
