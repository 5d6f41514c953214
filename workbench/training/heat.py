"""Coarse Grad-CAM maps from the cached activations, which take no torch and no time."""

from collections.abc import Sequence

import numpy as np

from active_learning.arrays import Floats
from active_learning.maps import grad_cam
from workbench.backbones.features import features_of
from workbench.backbones.spec import map_grid
from workbench.photos.catalogue import Photo, training_photos
from workbench.project.folder import Project
from workbench.training.model import Model

USUAL_PHOTOS = 100


def heat_maps(
    project: Project, model: Model, photos: Sequence[Photo], label: int
) -> dict[str, Floats]:
    """By photo id: where the model sees more of one class than it does in the usual photo.

    Plain Grad-CAM lights up whatever every photo has, such as the background, although that
    cancels out of each decision. Taking away the usual photo's map leaves what decided.
    """
    usual = sorted(training_photos(project), key=lambda photo: photo.id)[:USUAL_PHOTOS]
    embedded, weights = (
        features_of(project, model.encoder, [*photos, *usual]),
        model.classifier.weights,
    )
    scale, against = project.scale, weights.mean(axis=1)
    if scale.can_miss and model.classes == scale.classes and label != (scale.healthy_number or 0):
        against = weights[:, scale.healthy_number or 0]  # So that the map shows the damage.
    rows, contrast = np.arange(len(embedded.photos)), (weights[:, label] - against)[:, None]
    evidence = np.sum(
        [maps.by_depth(rows, contrast).sum(axis=0) for maps in embedded.activations], axis=0
    )
    evidence -= evidence[-len(usual) :].mean(axis=0)
    maps = grad_cam(evidence - evidence.mean(axis=1, keepdims=True))
    grids = maps.reshape(len(rows), *map_grid(model.encoder.size))
    return {photo.id: grid for photo, grid in zip(embedded.photos, grids, strict=True)}
