"""A backbone with a head of its own, and the loss that fine-tunes it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from active_learning.arrays import Floats, Ints
from active_learning.classifier import Classifier
from swav import loop
from workbench.features.decoding import Pixels
from workbench.features.hardware import device, mixed_precision, suit_training
from workbench.features.network import BackboneNetwork, as_images
from workbench.features.trunk import Trunk
from workbench.training.lessons import Lesson
from workbench.training.recipe import Network, Stage

HEAD_ALONE_UNTIL = 0.03
EXAM_BATCH = 8


class Learner(nn.Module):
    """If `ordinal`, the logits share one severity score: an adjacent-category logit."""

    code: Tensor
    bowl: Tensor

    def __init__(
        self, trunk: Trunk, size: tuple[int, int], classes: int, settings: Network
    ) -> None:
        super().__init__()
        self.trunk, self.size, self.settings = trunk, size, settings
        width, ordinal = trunk.channels[-1], settings.ordinal
        self.norm = nn.BatchNorm1d(width, affine=False)
        self.head = nn.Linear(width, classes + 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        grades = (torch.arange(classes) - (classes - 1) / 2) * ordinal
        code = torch.cat([torch.eye(classes) * (0.5 if ordinal else 1), 2 * grades[None]])
        self.register_buffer("code", code * 8 / width**0.5)
        self.register_buffer("bowl", -0.75 * grades**2)
        self._class_weights, self._frozen = torch.ones(classes), list[nn.Module]()
        self.to(device())
        suit_training(trunk)

    def logits(self, images: Tensor) -> Tensor:
        with mixed_precision():
            maps, _ = self.trunk(self.trunk.fitted(images, self.size))
        pooled = self.norm(maps[-1].mean((2, 3), dtype=torch.float32))
        scores: Tensor = self.head(functional.dropout(pooled, self.settings.dropout, self.training))
        return scores @ self.code + self.bowl

    def forward(self, images: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy, made focal (Lin et al. 2017) and kept to the hardest photos on request."""
        # Until there have been ten batches, a running mean would be mostly its starting value.
        self.norm.momentum = max(1 / (int(self.norm.num_batches_tracked or 0) + 1), 0.1)
        logs = self.logits(images).log_softmax(1)
        doubt = (1 - logs.exp()).clamp(min=1e-6) ** self.settings.focal
        losses = -(targets * self._class_weights.to(logs.device) * doubt * logs).sum(1)
        return losses.topk(max(round(self.settings.hardest * len(losses)), 1)).values.mean()

    def study(
        self, lesson: Lesson, stage: Stage, seconds: float, seed: int, checkpoint: Path | None
    ) -> Iterator[loop.Step]:
        settings = self.settings
        counts = (
            torch.tensor(lesson.targets[lesson.labelled].sum(axis=0), dtype=torch.float32) + 0.5
        )
        if settings.class_weights:
            self._class_weights = counts.rsqrt() * counts.sum() / counts.sqrt().sum()
        if not settings.ordinal and not self.norm.num_batches_tracked:
            # The features are centred, and a bias would take long to learn the classes' shares.
            self.bowl.copy_((counts * self._class_weights).log())
        layers = [one for one in self.trunk.modules() if list(one.parameters(recurse=False))]
        self._frozen = [] if stage.layers == "all" else layers[: max(len(layers) - stage.layers, 0)]
        for layer in layers:
            for parameter in layer.parameters(recurse=False):
                parameter.requires_grad_(layer not in self._frozen)
        groups = [
            loop.Stage(self.head.parameters(), stage.head_rate or stage.rate),
            loop.Stage(
                self.trunk.parameters(), stage.rate * self.trunk.gentleness, HEAD_ALONE_UNTIL
            ),
        ]
        self._resume()
        return loop.optimise(
            self,
            groups,
            partial(lesson.batch, settings.batch),
            seconds,
            lesson.steps(stage.epochs, settings.batch),
            seed,
            checkpoint,
            settings.weight_decay,
            settings.cycles,
        )

    def _resume(self) -> None:
        """Frozen layers keep their statistics too."""
        self.train()
        for layer in self._frozen:
            layer.training = False

    @torch.inference_mode()
    def examine(self, pixels: Pixels, rows: Ints) -> Floats:
        """Logits for some photos."""
        self.eval()
        chunks = np.array_split(rows, -(-len(rows) // EXAM_BATCH))
        logits = torch.cat([self.logits(as_images(pixels[chunk])) for chunk in chunks])
        self._resume()
        return logits.cpu().numpy()

    @torch.inference_mode()
    def as_classifier(self, sharpness: float = 1.0) -> Classifier:
        """The head as one layer on all of the branch's feature columns."""
        assert self.norm.running_mean is not None and self.norm.running_var is not None
        spread = (self.norm.running_var + self.norm.eps).sqrt()
        layer = self.head.weight.T @ self.code / spread[:, None]
        bias = self.head.bias @ self.code + self.bowl - self.norm.running_mean @ layer
        layout = BackboneNetwork(self.trunk, self.size).layout
        weights = np.zeros((sum(layout.widths), len(bias)), np.float32)
        weights[layout.last_layer] = layer.cpu().numpy()
        return Classifier(sharpness * weights, sharpness * bias.cpu().numpy(), np.eye(len(bias)))
