"""A model as one torch module, from pixels to probabilities."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from active_learning.arrays import Floats
from active_learning.classifier import Classifier, Maths
from active_learning.patches import LEAST_PATCHES, summed
from workbench.features.decoding import Pixels
from workbench.features.hardware import CHUNK, device, in_chunks, mixed_precision
from workbench.features.network import BackboneNetwork, load_branch, patch_layers
from workbench.models.contrasts import contrasts
from workbench.models.heat import HEAT_CELL
from workbench.models.model import Model
from workbench.models.storing import LAYERS
from workbench.store.project import Project

TORCH = Maths(lambda values: values.softmax(-1), torch.log)


class _Encoded(NamedTuple):
    features: Tensor
    maps: dict[int, Tensor]
    """By the first column of each one's spatial mean."""
    layers: list[list[Tensor]]
    """What meters read, by branch."""


class Grader(nn.Module):
    """Takes photos x height x width x RGB, from 0 to 255.

    After `add_heat_maps` it also returns a map from 0 to 1 for each class: the damage that the
    model measures or, if it has no meter, Grad-CAM. A `quick` one may run in bfloat16.
    """

    contrasts: Tensor

    def __init__(self, project: Project, model: Model, quick: bool = False) -> None:
        super().__init__()
        self.size, self._model, self._quick = model.encoder.size, model, quick
        self.branches = nn.ModuleList(
            load_branch(project, branch, self.size) for branch in model.encoder.branches
        )
        self.layers = nn.ParameterDict(
            {
                name: torch.tensor(layer, dtype=torch.float32)
                for name in LAYERS
                if (layer := getattr(model.classifier, name)) is not None
            }
        )
        self.usual_maps, self._with_heat = nn.ParameterList(), False
        self.register_buffer("contrasts", torch.tensor(contrasts(project, model)).float())
        self.to(device()).eval().requires_grad_(False)

    @property
    def classifier(self) -> Classifier:
        return replace(self._model.classifier, **self.layers)

    @torch.no_grad()
    def add_heat_maps(self, usual: Pixels) -> None:
        """Plain Grad-CAM lights up whatever every photo has, such as the background, although
        that cancels out of each decision. So it is measured from the maps of some `usual` photos.
        """
        self._with_heat = True
        if self._model.meters:
            return
        sums = [
            [one.sum(0, keepdim=True) for one in self._encoded(batch).maps.values()]
            for batch in torch.from_numpy(usual).to(device()).float().split(CHUNK)
        ]
        for parts in zip(*sums, strict=True):
            self.usual_maps.append(
                nn.Parameter(torch.cat(parts).sum(0, keepdim=True) / len(usual), False)
            )

    def forward(self, pixels: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        outputs = self.with_features(pixels)
        return (outputs[0], outputs[1]) if self._with_heat else outputs[0]

    def with_features(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Probabilities, any heat maps, and the pooled features."""
        encoded = self._encoded(pixels)
        logits, damage = self.classifier.scores(encoded.features, TORCH), self._damage(encoded)
        for (meter, _), one in zip(self._model.meters, damage, strict=True):
            floor = meter.floor + LEAST_PATCHES / (int(one.shape[2]) * int(one.shape[3]))
            measure = (one.sigmoid().mean((2, 3)) + floor).log()
            logits = logits + measure * self._tensor(meter.slopes)
        if not self._with_heat:
            return logits.softmax(1), encoded.features
        if damage:
            heat = (summed(damage, self._tensor) / len(damage)).sigmoid()
            heat = heat.repeat(1, len(self._model.classes), 1, 1)
        else:
            heat = self._grad_cam(encoded)
        return logits.softmax(1), heat, encoded.features

    def _tensor(self, values: Floats) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.contrasts.device)

    def _damage(self, encoded: _Encoded) -> list[Tensor]:
        """Each meter's logits: photos x 1 x rows x columns."""
        found = []
        for meter, branches in self._model.meters:
            maps, start = [], 0
            for layer in (layer for branch in branches for layer in encoded.layers[branch]):
                weights = meter.weights[start : (start := start + int(layer.shape[1]))]
                maps.append(functional.conv2d(layer, self._tensor(weights[None, :, None, None])))
            found.append(summed(maps, self._tensor) + meter.bias)
        return found

    def _grad_cam(self, encoded: _Encoded) -> Tensor:
        """Summed over backbones and depths. Under mean pooling, a channel's mean gradient is its
        slope in the classifier, so each map is one matrix product (Selvaraju et al. 2017).
        """
        slopes = (self.classifier.slopes(encoded.features, TORCH) @ self.contrasts).transpose(1, 2)
        grid, evidence = (self.size[1] // HEAT_CELL, self.size[0] // HEAT_CELL), []
        for (column, one), usual in zip(encoded.maps.items(), self.usual_maps, strict=True):
            _, channels, height, width = map(int, usual.shape)
            cells = slopes[:, :, column : column + channels] @ (one - usual).flatten(2)
            cells = cells.reshape(-1, len(self.contrasts), height, width)
            evidence.append(functional.interpolate(cells, grid, mode="bilinear"))
        heat = torch.stack(evidence).sum(0)
        heat = (heat - heat.mean((2, 3), keepdim=True)).relu()
        return heat / (heat.amax((2, 3), keepdim=True) + 1e-12)

    def _encoded(self, pixels: Tensor) -> _Encoded:
        images, by_column = pixels.permute(0, 3, 1, 2), {}
        features: list[Tensor] = []
        layers: list[list[Tensor]] = []
        for branch in self.branches:
            column = sum(int(part.shape[1]) for part in features)
            if not isinstance(branch, BackboneNetwork):
                features.append(branch(images))
                layers.append([])
                continue
            with mixed_precision(self._quick and branch.suits_bfloat16):
                maps, pooled = branch.maps_and_features(images)
            features.append(pooled)
            layers.append(patch_layers(branch.trunk, maps))
            for one, channels in zip(maps, branch.trunk.channels, strict=True):
                by_column[column], column = one, column + channels
        return _Encoded(torch.cat(features, 1), by_column, layers)

    def outputs(self, pixels: Pixels) -> list[Floats]:
        """Probabilities, and then any heat maps."""

        @torch.inference_mode()
        def run(chunk: Pixels) -> list[Floats]:
            found = self.with_features(torch.from_numpy(chunk).to(device()).float())
            return [one.cpu().numpy() for one in found[:-1]]

        return in_chunks(run, pixels)

    def probabilities(self, pixels: Pixels) -> Floats:
        return self.outputs(pixels)[0]
