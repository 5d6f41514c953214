"""A model as one torch module, from pixels to probabilities."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from active_learning.arrays import Floats
from active_learning.classifier import Classifier, Maths
from workbench.features.decoding import Pixels
from workbench.features.hardware import CHUNK, device, in_chunks, mixed_precision
from workbench.features.network import BackboneNetwork, load_branch
from workbench.models.heat import contrasts
from workbench.models.model import LAYERS, Model
from workbench.store.project import Project

HEAT_CELL = 16
TORCH = Maths(lambda values: values.softmax(-1), torch.log)


class Grader(nn.Module):
    """Takes photos x height x width x RGB, from 0 to 255.

    After `add_heat_maps` it also returns each class's Grad-CAM, summed over backbones and depths.
    A `quick` one runs its backbones in the precision of the cached features.
    """

    contrasts: Tensor

    def __init__(self, project: Project, model: Model, quick: bool = False) -> None:
        super().__init__()
        self.size, self._classifier, self._quick = model.encoder.size, model.classifier, quick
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
        self.usual_maps = nn.ParameterList()
        self.register_buffer("contrasts", torch.tensor(contrasts(project, model)).float())
        self.to(device()).eval().requires_grad_(False)

    @property
    def classifier(self) -> Classifier:
        return replace(self._classifier, **self.layers)

    @torch.no_grad()
    def add_heat_maps(self, usual: Pixels) -> None:
        """The maps are measured from those of some `usual` photos, which removes the background."""
        sums = [
            [one.sum(0, keepdim=True) for one in self._encoded(batch)[1].values()]
            for batch in torch.from_numpy(usual).to(device()).float().split(CHUNK)
        ]
        for parts in zip(*sums, strict=True):
            self.usual_maps.append(
                nn.Parameter(torch.cat(parts).sum(0, keepdim=True) / len(usual), False)
            )

    def forward(self, pixels: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        probabilities, *heat, _ = self.with_features(pixels)
        return (probabilities, heat[0]) if heat else probabilities

    def with_features(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Probabilities, any heat maps, and the pooled features, from one pass."""
        features, maps = self._encoded(pixels)
        probabilities: Tensor = self.classifier.scores(features, TORCH).softmax(1)
        if not self.usual_maps:
            return probabilities, features
        slopes = (self.classifier.slopes(features, TORCH) @ self.contrasts).transpose(1, 2)
        grid, evidence = (self.size[1] // HEAT_CELL, self.size[0] // HEAT_CELL), []
        for (column, one), usual in zip(maps.items(), self.usual_maps, strict=True):
            _, channels, height, width = map(int, usual.shape)
            cells = slopes[:, :, column : column + channels] @ (one - usual).flatten(2)
            cells = cells.reshape(-1, len(self.contrasts), height, width)
            evidence.append(functional.interpolate(cells, grid, mode="bilinear"))
        heat = torch.stack(evidence).sum(0)
        return probabilities, (heat - heat.mean((2, 3), keepdim=True)).relu(), features

    def _encoded(self, pixels: Tensor) -> tuple[Tensor, dict[int, Tensor]]:
        """The features, and each map by the first column of its spatial mean."""
        images, by_column = pixels.permute(0, 3, 1, 2), {}
        features: list[Tensor] = []
        for branch in self.branches:
            column = sum(int(part.shape[1]) for part in features)
            if not isinstance(branch, BackboneNetwork):
                features.append(branch(images))
                continue
            with mixed_precision(self._quick):
                maps, pooled = branch.maps_and_features(images)
            features.append(pooled)
            for one, channels in zip(maps, branch.trunk.channels, strict=True):
                by_column[column], column = one, column + channels
        return torch.cat(features, 1), by_column

    def outputs(self, pixels: Pixels) -> list[Floats]:
        """Probabilities, and then any heat maps."""

        @torch.inference_mode()
        def run(chunk: Pixels) -> list[Floats]:
            found = self(torch.from_numpy(chunk).to(device()).float())
            return [one.cpu().numpy() for one in (found if self.usual_maps else [found])]

        return in_chunks(run, pixels)

    def probabilities(self, pixels: Pixels) -> Floats:
        return self.outputs(pixels)[0]
