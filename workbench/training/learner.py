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
from active_learning.patches import LEAST_PATCHES, Meter, summed
from workbench.features.decoding import Pixels
from workbench.features.hardware import average_pool, device, mixed_precision, suit_training
from workbench.features.network import BackboneNetwork, as_images, patch_channels, patch_layers
from workbench.features.trunk import Trunk
from workbench.training import loop
from workbench.training.datasets import Dataset
from workbench.training.recipe import Network, Stage

HEAD_ALONE_UNTIL = 0.03
PREDICTION_BATCH = 8
MEASURE_GAIN = 6.0
"""The measure is one input among a hundred pooled ones, and must learn as fast as they all do."""
NORM_EPSILON = 1e-5
MAP_WEIGHT, METER_RATE = 1.0, 0.02


class MeterLayer(nn.Module):
    """A `Meter` that learns: from a trunk's patches to logits of damage."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(count, NORM_EPSILON, affine=False) for count in channels
        )
        self.weights = nn.ParameterList(torch.zeros(1, count, 1, 1) for count in channels)
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, layers: list[Tensor]) -> Tensor:
        parts = zip(layers, self.norms, self.weights, strict=True)
        maps = [functional.conv2d(norm(layer.float()), weights) for layer, norm, weights in parts]
        logits: Tensor = summed(maps, partial(torch.tensor, device=self.bias.device)) + self.bias
        return logits

    def as_meter(self, slopes: Floats) -> Meter:
        mean = torch.cat([norm.get_buffer("running_mean") for norm in self.norms])
        variance = torch.cat([norm.get_buffer("running_var") for norm in self.norms]) + NORM_EPSILON
        weights = torch.cat([one.flatten() for one in self.weights]) / variance.sqrt()
        return Meter(weights.cpu().numpy(), float(self.bias - mean @ weights), slopes)


class Learner(nn.Module):
    """If `ordinal`, the logits share one severity score: an adjacent-category logit.

    Given the `usual_damage` of a teacher's maps, it also learns those maps, and measures them.
    """

    code: Tensor
    bowl: Tensor
    gains: Tensor

    def __init__(
        self,
        trunk: Trunk,
        size: tuple[int, int],
        classes: int,
        settings: Network,
        usual_damage: float | None = None,
    ) -> None:
        super().__init__()
        self.trunk, self.size, self.settings = trunk, size, settings
        width, ordinal = trunk.channels[-1], settings.ordinal
        self.meter, inputs = None, width
        if usual_damage is not None:
            self.meter, inputs = MeterLayer(patch_channels(trunk)), width + 1
            nn.init.constant_(self.meter.bias, float(np.log(usual_damage + 1e-6)))
        self.norm = nn.BatchNorm1d(inputs, affine=False)
        self.register_buffer("gains", torch.tensor([1.0] * width + [MEASURE_GAIN])[:inputs])
        self.head = nn.Linear(inputs, classes + 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        grades = (torch.arange(classes) - (classes - 1) / 2) * ordinal
        code = torch.cat([torch.eye(classes) * (0.5 if ordinal else 1), 2 * grades[None]])
        self.register_buffer("code", code * 8 / width**0.5)
        self.register_buffer("bowl", -0.75 * grades**2)
        self._class_weights, self._frozen = torch.ones(classes), list[nn.Module]()
        self.to(device())
        suit_training(trunk)

    def outputs(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        """The logits of the classes, and of any damage."""
        with mixed_precision(self.training):
            maps, _ = self.trunk(self.trunk.fitted(images, self.size))
        pooled, damage = maps[-1].mean((2, 3), dtype=torch.float32), None
        if self.meter:
            damage = self.meter(patch_layers(self.trunk, maps))
            area = damage.sigmoid().mean((2, 3)) + LEAST_PATCHES / damage[0].numel()
            # The map learns from the teacher's alone. A few grades would only blur it.
            pooled = torch.cat([pooled, area.log().detach()], 1)
        inputs = functional.dropout(self.norm(pooled), self.settings.dropout, self.training)
        return self.head(inputs * self.gains) @ self.code + self.bowl, damage

    def forward(self, images: Tensor, targets: Tensor, taught_map: Tensor | None = None) -> Tensor:
        """Cross-entropy, made focal (Lin et al. 2017) and kept to the hardest photos on request."""
        for norm in [self.norm, *(self.meter.norms if self.meter else [])]:
            # Until there have been ten batches, a running mean would be mostly its starting value.
            norm.momentum = max(1 / (int(norm.get_buffer("num_batches_tracked")) + 1), 0.1)
        logits, damage = self.outputs(images)
        logs = logits.log_softmax(1)
        doubt = (1 - logs.exp()).clamp(min=1e-6) ** self.settings.focal
        losses = -(targets * self._class_weights.to(logs.device) * doubt * logs).sum(1)
        loss = losses.topk(max(round(self.settings.hardest * len(losses)), 1)).values.mean()
        if damage is None or taught_map is None:
            return loss
        wanted = average_pool(taught_map, (damage.shape[2], damage.shape[3]))
        # By the damaged area and not the photo's, so that small symptoms weigh as much as large.
        misfit = functional.binary_cross_entropy_with_logits(damage, wanted, reduction="sum")
        return loss + MAP_WEIGHT * misfit / (wanted.sum() + len(wanted))

    def fit(
        self, dataset: Dataset, stage: Stage, seconds: float, seed: int, checkpoint: Path | None
    ) -> Iterator[loop.Step]:
        settings = self.settings
        counts = (
            torch.tensor(dataset.targets[dataset.labelled].sum(axis=0), dtype=torch.float32) + 0.5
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
                self.trunk.parameters(),
                stage.rate * self.trunk.learning_rate_scale,
                HEAD_ALONE_UNTIL,
            ),
        ]
        if self.meter:
            groups.append(loop.Stage(self.meter.parameters(), METER_RATE))
        self._resume()
        return loop.optimise(
            self,
            groups,
            partial(dataset.batch, settings.batch),
            seconds,
            dataset.steps(stage.epochs, settings.batch),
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
    def predict(self, pixels: Pixels, rows: Ints) -> Floats:
        """Logits for some photos."""
        self.eval()
        chunks = np.array_split(rows, -(-len(rows) // PREDICTION_BATCH))
        logits = torch.cat([self.outputs(as_images(pixels[chunk]))[0] for chunk in chunks])
        self._resume()
        return logits.cpu().numpy()

    @torch.inference_mode()
    def as_classifier(self, sharpness: float = 1.0) -> tuple[Classifier, Meter | None]:
        """The head as one layer on all of the branch's feature columns, and any meter."""
        assert self.norm.running_mean is not None and self.norm.running_var is not None
        spread = (self.norm.running_var + self.norm.eps).sqrt()
        layer = self.head.weight.T @ self.code * (self.gains / spread)[:, None]
        bias = self.head.bias @ self.code + self.bowl - self.norm.running_mean @ layer
        layout = BackboneNetwork(self.trunk, self.size).layout
        weights = np.zeros((sum(layout.widths), len(bias)), np.float32)
        rows = sharpness * layer.cpu().numpy()
        weights[layout.last_layer] = rows[: self.trunk.channels[-1]]
        classifier = Classifier(weights, sharpness * bias.cpu().numpy(), np.eye(len(bias)))
        return classifier, self.meter.as_meter(rows[-1]) if self.meter else None
