"""A backbone with a head of its own, and the lessons that fine-tune it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from active_learning.arrays import Floats, Ints
from active_learning.head import Classifier
from swav.loop import Stage, Step, join_processes, optimise
from swav.views import relit
from workbench.backbones.features import Pixels
from workbench.backbones.network import BackboneNetwork, as_images, device, mixed_precision
from workbench.backbones.trunk import Trunk

BATCH = 16
SHIFT = 16
BACKBONE_RATE, HEAD_RATE = 1e-3, 4e-3
HEAD_ALONE_UNTIL = 0.03
GUESS_WEIGHT = 0.5


@dataclass(frozen=True)
class Lesson:
    """Rows of `pixels` to learn from. `targets` is a label or a teacher's probabilities."""

    pixels: Pixels
    targets: Floats
    labelled: Ints
    guessed: Ints

    def steps(self, epochs: float) -> int:
        photos = len(self.labelled) + min(len(self.guessed), 4 * len(self.labelled) + 1000)
        return max(round(epochs * photos / BATCH / join_processes()[1]), 1)

    def without(self, rows: Ints) -> "Lesson":
        labelled, guessed = (np.setdiff1d(kept, rows) for kept in (self.labelled, self.guessed))
        return replace(self, labelled=labelled, guessed=guessed)

    def batch(self, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """However large the pool, labels make up at least half of a batch."""
        share = min(len(self.guessed) / (len(self.guessed) + len(self.labelled)), 0.5)
        guesses = round(BATCH * share)
        rows = np.concatenate(
            [
                source[torch.randint(len(source), (count,), generator=rng).numpy()]
                for source, count in ((self.labelled, BATCH - guesses), (self.guessed, guesses))
                if count
            ]
        )
        targets = torch.tensor(self.targets[rows], dtype=torch.float32, device=device())
        targets[BATCH - guesses :] *= GUESS_WEIGHT
        return _augmented(as_images(self.pixels[rows]), rng), targets


def _augmented(images: Tensor, rng: torch.Generator) -> Tensor:
    """Flips, a shift that wraps round, and lighting. No pixel is lost, so no damage is."""
    flips = (torch.rand(len(images), 2, generator=rng) < 0.5).tolist()
    shifts = torch.randint(-SHIFT, SHIFT + 1, (len(images), 2), generator=rng).tolist()
    moved = [
        image.flip([axis for axis in (0, 1) if flip[axis]]).roll(shift, (0, 1))
        for image, flip, shift in zip(images.permute(0, 2, 3, 1), flips, shifts, strict=True)
    ]
    return relit(torch.stack(moved).permute(0, 3, 1, 2), rng)


class Learner(nn.Module):
    """On an ordered scale the logits share one severity score: an adjacent-category logit."""

    code: Tensor
    bowl: Tensor

    def __init__(self, trunk: Trunk, size: tuple[int, int], classes: int, ordered: bool) -> None:
        super().__init__()
        self.trunk, self.size = trunk, size
        width = trunk.channels[-1]
        self.norm = nn.BatchNorm1d(width, affine=False)
        self.head = nn.Linear(width, classes + 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        grades = (torch.arange(classes) - (classes - 1) / 2) * ordered
        code = torch.cat([torch.eye(classes) * (0.5 if ordered else 1), 2 * grades[None]])
        self.register_buffer("code", code * 8 / width**0.5)
        self.register_buffer("bowl", -0.75 * grades**2)
        self.to(device())

    def logits(self, images: Tensor) -> Tensor:
        with mixed_precision():
            maps, _ = self.trunk(self.trunk.fitted(images, self.size))
        scores: Tensor = self.head(self.norm(maps[-1].mean((2, 3), dtype=torch.float32)))
        return scores @ self.code + self.bowl

    def forward(self, images: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(self.logits(images), targets)

    def study(
        self,
        lesson: Lesson,
        seconds: float,
        epochs: float,
        pace: float,
        seed: int,
        checkpoint: Path,
    ) -> Iterator[Step]:
        rate = pace * BACKBONE_RATE * self.trunk.gentleness
        stages = [
            Stage(self.head.parameters(), pace * HEAD_RATE),
            Stage(self.trunk.parameters(), rate, HEAD_ALONE_UNTIL),
        ]
        self.train()
        return optimise(self, stages, lesson.batch, seconds, lesson.steps(epochs), seed, checkpoint)

    @torch.inference_mode()
    def examine(self, pixels: Pixels, rows: Ints) -> Floats:
        """Logits for some photos."""
        self.eval()
        chunks = np.array_split(rows, -(-len(rows) // BATCH))
        logits = torch.cat([self.logits(as_images(pixels[chunk])) for chunk in chunks])
        self.train()
        return logits.cpu().numpy()

    @torch.inference_mode()
    def as_classifier(self, sharpness: float = 1.0) -> Classifier:
        """The head as one layer on all of the branch's feature columns."""
        assert self.norm.running_mean is not None and self.norm.running_var is not None
        spread = (self.norm.running_var + self.norm.eps).sqrt()
        layer = self.head.weight.T @ self.code / spread[:, None]
        bias = self.head.bias @ self.code + self.bowl - self.norm.running_mean @ layer
        widths = BackboneNetwork(self.trunk, self.size).layout.widths
        weights = np.zeros((sum(widths), len(bias)), np.float32)
        start = sum(self.trunk.channels[:-1])
        weights[start : start + len(layer)] = layer.cpu().numpy()
        return Classifier(sharpness * weights, sharpness * bias.cpu().numpy(), np.eye(len(bias)))
