"""Augmentations on whole batches, on the training device. None of them changes a hue much."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from swav.recipe import Recipe

BRIGHTNESS, WHITE_BALANCE = 0.15, 0.04
LARGE_SHARE, SMALL_SHARE = (0.65, 0.9), (0.3, 0.5)


def uniform(low: float, high: float, *shape: int, rng: torch.Generator) -> Tensor:
    return low + (high - low) * torch.rand(*shape, generator=rng)


def relit(images: Tensor, rng: torch.Generator) -> Tensor:
    """Another exposure, and as much colour cast as cameras differ by."""
    gain = uniform(1 - BRIGHTNESS, 1 + BRIGHTNESS, len(images), 1, 1, 1, rng=rng)
    cast = uniform(1 - WHITE_BALANCE, 1 + WHITE_BALANCE, len(images), 3, 1, 1, rng=rng)
    return images * (gain * cast).to(images.device)


def regions(photos: Tensor, tile: int | None, rng: torch.Generator) -> Tensor:
    """A random tile of each photo (photos x height x width x RGB), or the photos themselves."""
    if tile is None:
        return photos
    height, width = photos.shape[1:3]
    side = min(tile, height, width)
    tops = torch.randint(height - side + 1, (len(photos),), generator=rng).tolist()
    lefts = torch.randint(width - side + 1, (len(photos),), generator=rng).tolist()
    corners = zip(photos, tops, lefts, strict=True)
    return torch.stack([photo[y : y + side, x : x + side] for photo, y, x in corners])


def multi_crop(images: Tensor, recipe: Recipe, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """Two large crops and several small ones of each image, each kind stacked view by view."""
    large = [_crop(images, recipe.large_crop, LARGE_SHARE, rng) for _ in range(2)]
    small = [_crop(images, recipe.small_crop, SMALL_SHARE, rng) for _ in range(recipe.small_crops)]
    return torch.cat(large), torch.cat(small)


def _crop(images: Tensor, side: int, share: tuple[float, float], rng: torch.Generator) -> Tensor:
    """A square at a random place, angle and handedness."""
    count, _, height, width = images.shape
    reach = uniform(*share, count, 1, rng=rng) * min(height, width) / torch.tensor([width, height])
    angle = uniform(0, 2 * math.pi, count, rng=rng)
    hand = uniform(-1, 1, count, rng=rng).sign()
    turn = torch.stack([angle.cos() * hand, -angle.sin(), angle.sin() * hand, angle.cos()], 1)
    centre = uniform(-1, 1, count, 2, rng=rng) * (1 - reach)
    theta = torch.cat([turn.view(count, 2, 2) * reach[:, :, None], centre[:, :, None]], 2)
    grid = functional.affine_grid(theta.to(images.device), [count, 3, side, side], False)
    crops = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    return relit(crops, rng).contiguous(memory_format=torch.channels_last)
