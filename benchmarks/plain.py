"""The usual way to do each job, from the libraries' own examples. Speed is measured against it."""

import os
import time
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pillow_heif
import timm
import torch
from lightly.loss import SwaVLoss
from lightly.models.modules import SwaVProjectionHead, SwaVPrototypes
from lightly.transforms import SwaVTransform
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

pillow_heif.register_heif_opener()


class Photos(Dataset[Any]):
    def __init__(self, files: Sequence[Path], transform: Callable[[Image.Image], Any]) -> None:
        self.files, self.transform = files, transform

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Any:
        return self.transform(Image.open(self.files[index]).convert("RGB"))


def loader(files: Sequence[Path], transform: Callable[[Image.Image], Any], batch: int) -> Any:
    # Forked workers start at once, where the default ones would each import torch.
    photos, workers = Photos(files, transform), os.cpu_count() or 1
    return DataLoader(photos, batch, num_workers=workers, multiprocessing_context="fork")


def resized(size: tuple[int, int], *more: Any) -> Any:
    normalised = transforms.Normalize(
        timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    )
    return transforms.Compose(
        [transforms.Resize(size[::-1]), *more, transforms.ToTensor(), normalised]
    )


def embedding(
    names: Sequence[str], shapes: Sequence[tuple[int, int]]
) -> Callable[[Sequence[Path]], Tensor]:
    """Each backbone at its own height and width, from one decoding at the largest."""
    options: list[dict[str, Any]] = [
        {"img_size": s} if "vit" in n else {} for n, s in zip(names, shapes, strict=True)
    ]
    models = [
        timm.create_model(n, True, num_classes=0, **o).eval()
        for n, o in zip(names, options, strict=True)
    ]

    @torch.inference_mode()
    def embed(files: Sequence[Path]) -> Tensor:
        return torch.cat(
            [
                torch.cat(
                    [
                        m(nn.functional.interpolate(images, s))
                        for m, s in zip(models, shapes, strict=True)
                    ],
                    1,
                )
                for images in loader(files, resized(max(shapes)[::-1]), 16)
            ]
        )

    return embed


def _rate(batches: Any, loss: Callable[[Any], Tensor], parameters: Any, steps: int) -> float:
    """Photos a second."""
    optimiser, began = torch.optim.AdamW(parameters, 1e-4), time.perf_counter()
    for batch in islice(batches, steps):
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()
    return float(steps * batches.batch_size / (time.perf_counter() - began))


def _features(name: str, stages: int) -> tuple[nn.Module, int]:
    body: Any = timm.create_model(
        name, True, features_only=True, feature_cls="getter", out_indices=[stages - 1]
    )
    return body, body.feature_info.channels()[-1]


def finetuning_rate(
    files: Sequence[Path], name: str, size: tuple[int, int], batch: int, steps: int
) -> float:
    """Of the same network as ours, without its last stage."""
    body, width = _features(name, 4)
    head, flips = (
        nn.Linear(width, 5),
        [transforms.RandomHorizontalFlip(), transforms.RandomVerticalFlip()],
    )

    def loss(images: Tensor) -> Tensor:
        return nn.functional.cross_entropy(
            head(body(images)[0].mean((2, 3))), torch.arange(batch) % 5
        )

    batches = loader([*files] * (steps * batch // len(files) + 1), resized(size, *flips), batch)
    return _rate(batches, loss, [*body.parameters(), *head.parameters()], steps)


def swav_rate(files: Sequence[Path], name: str, recipe: Any, steps: int) -> float:
    """With the same crops, batch and prototypes as ours."""
    body, width = _features(name, 5)
    project, prototypes = (
        SwaVProjectionHead(width, 512, 128),
        SwaVPrototypes(128, recipe.prototypes),
    )
    crops = SwaVTransform((recipe.large_crop, recipe.small_crop), (2, recipe.small_crops))

    def loss(views: list[Tensor]) -> Tensor:
        prototypes.normalize()
        scores = [
            prototypes(nn.functional.normalize(project(body(v)[0].mean((2, 3))))) for v in views
        ]
        return SwaVLoss()(scores[:2], scores[2:])  # type: ignore[no-any-return]

    batches = loader([*files] * (steps * recipe.batch // len(files) + 1), crops, recipe.batch)
    return _rate(batches, loss, nn.ModuleList([body, project, prototypes]).parameters(), steps)
