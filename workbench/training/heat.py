"""Coarse Grad-CAM maps from the cached activations, which take no torch and no time."""

from collections.abc import Sequence

import numpy as np

from active_learning.arrays import Floats
from active_learning.maps import grad_cam
from workbench.backbones.features import features_of
from workbench.backbones.spec import map_grid
from workbench.photos.catalogue import Photo
from workbench.project.folder import Project
from workbench.training.model import Model


def heat_maps(
    project: Project, model: Model, photos: Sequence[Photo], label: int
) -> dict[str, Floats]:
    """By photo id: where the model sees more of one class than of the others."""
    embedded, weights = features_of(project, model.encoder, photos), model.classifier.weights
    baseline = (
        (project.scale.healthy_number or 0) if model.classes == project.scale.classes else label
    )
    # Against healthy, a map shows the damage. Against the mean of the grades, it may not.
    against = (
        weights[:, baseline]
        if project.scale.can_miss and label != baseline
        else weights.mean(axis=1)
    )
    rows, contrast = np.arange(len(embedded.photos)), (weights[:, label] - against)[:, None]
    evidence = embedded.activations.by_depth(rows, contrast).sum(axis=0)
    maps = grad_cam(evidence - evidence.mean(axis=1, keepdims=True))
    grids = maps.reshape(len(rows), *map_grid(model.encoder.size))
    return {photo.id: grid for photo, grid in zip(embedded.photos, grids, strict=True)}
