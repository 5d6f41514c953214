"""Coarse Grad-CAM maps from the cached activations, which take no torch and no time."""

from collections.abc import Sequence

import numpy as np

from active_learning.arrays import Floats
from active_learning.maps import grad_cam
from workbench.features.embedding import features_of
from workbench.features.spec import map_grid
from workbench.models.model import Model
from workbench.store.photos import Photo
from workbench.store.project import Project
from workbench.store.splits import training_sample

USUAL_PHOTOS = 32


def contrasts(project: Project, model: Model) -> Floats:
    """Each class's map, by column, as a sum of logits: against healthy, or else against the rest.

    That makes a grade's map show the damage.
    """
    scale, count = project.scale, len(model.classes)
    against = np.full((count, count), 1 / count)
    if scale.can_miss and model.classes == scale.classes:
        healthy = np.arange(count) == (scale.healthy_number or 0)
        against[:, ~healthy] = healthy[:, None]
    return np.asarray(np.eye(count) - against)


def heat_maps(
    project: Project, model: Model, photos: Sequence[Photo], labels: Sequence[int]
) -> dict[str, Floats]:
    """By photo id: where the model sees more of that photo's label than in the usual photo.

    Plain Grad-CAM lights up whatever every photo has, such as the background, although that
    cancels out of each decision. Taking away the usual photo's map leaves what decided.
    """
    wanted = dict(zip((photo.id for photo in photos), labels, strict=True))
    usual = training_sample(project, USUAL_PHOTOS)
    embedded = features_of(project, model.encoder, [*usual, *photos])
    count = sum(photo.id in wanted for photo in {p.id: p for p in embedded.photos}.values())
    shown, rows = embedded.photos[len(embedded.photos) - count :], np.arange(len(embedded.photos))
    contrast = contrasts(project, model).T[[wanted[photo.id] for photo in shown], :, None]
    slopes = model.classifier.slopes(embedded.features[-count:]) @ contrast.astype(np.float32)
    evidence = sum(
        (cells[-count:] - cells[:-count].mean(axis=0)) @ slopes[:, block]
        for maps in embedded.activations
        for cells, block in zip(maps.cells(rows), maps.columns, strict=True)
    )
    maps = grad_cam(evidence - np.mean(evidence, axis=1, keepdims=True))
    grids = maps.reshape(count, *map_grid(model.encoder.size))
    return {photo.id: grid for photo, grid in zip(shown, grids, strict=True)}
