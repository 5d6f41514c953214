"""Augmentations on whole batches, on the training device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from swav.recipe import Recipe

# As far as phones and daylight differ, as logarithms. A hue is never turned: symptoms are hues.
EXPOSURE, WARMTH, TINT, SATURATION = 0.2, 0.36, 0.08, 0.3
AT_RANDOM = 0.3
"""The share of tiles that are drawn without regard to where the damage is."""
LARGE_SHARE, SMALL_SHARE = (0.65, 0.9), (0.3, 0.5)


def uniform(low: float, high: float, *shape: int, rng: torch.Generator) -> Tensor:
    return low + (high - low) * torch.rand(*shape, generator=rng)


def relit(images: Tensor, rng: torch.Generator) -> Tensor:
    """Another exposure, white balance and saturation. Small changes are the commoner."""
    strength = uniform(0, 1, len(images), 1, 1, 1, rng=rng).sqrt()
    changes = strength * uniform(-1, 1, 4, len(images), 1, 1, 1, rng=rng)
    exposure, warmth, tint, saturation = changes.to(images.device)
    cast = torch.cat([WARMTH / 2 * warmth, TINT * tint, -WARMTH / 2 * warmth], 1)
    lit = images * (EXPOSURE * exposure + cast).exp()
    grey = lit.mean(1, keepdim=True)
    return torch.clamp(grey + (lit - grey) * (SATURATION * saturation).exp(), 0, 255)


def regions(
    photos: Tensor, tile: int | None, rng: torch.Generator, interest: Tensor | None = None
) -> Tensor:
    """A tile of each photo (photos x height x width x RGB), or the photos themselves."""
    if tile is None:
        return photos
    size = torch.tensor(photos.shape[1:3])
    side = min(tile, int(size.min()))
    corners = uniform(0, 1, len(photos), 2, rng=rng) * (size - side + 1)
    if interest is not None:
        cells = torch.multinomial(interest.flatten(1).float() + 1e-6, 1, generator=rng)
        places = torch.cat([cells // interest.shape[2], cells % interest.shape[2]], 1) + 0.5
        centred = places / torch.tensor(interest.shape[1:]) * size - side / 2
        aimed = uniform(0, 1, len(photos), 1, rng=rng) > AT_RANDOM
        corners = torch.where(aimed, centred.clamp(0 * size, size - side), corners)
    placed = zip(photos, corners.int().tolist(), strict=True)
    return torch.stack([photo[y : y + side, x : x + side] for photo, (y, x) in placed])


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
