"""The project's training photos in the form that heads and strategies take."""

from collections.abc import Collection, Mapping

import numpy as np

from active_learning.arrays import Ints, numbered
from active_learning.head import HeadOptions
from active_learning.strategies import Pool
from workbench.features.embedding import Embedded, features_of
from workbench.features.spec import Encoder
from workbench.store.photos import flaws, out_of_reach
from workbench.store.project import Project
from workbench.store.splits import TrainingSet


def as_pool(
    project: Project,
    embedded: Embedded,
    labels: Mapping[str, int],
    waiting: Collection[str] = (),
    excluded: Collection[str] = (),
) -> Pool:
    photos, scale, head = embedded.photos, project.scale, project.settings.head
    flawed = flaws(photos)

    def rows(ids: Collection[str]) -> Ints:
        return np.flatnonzero([photo.id in ids for photo in photos])

    return Pool(
        space=embedded.space,
        options=HeadOptions(len(scale.classes), scale.ordered, head.balance, head.pool_use),
        class_names=tuple(scale.classes),
        groups=numbered(photo.group_id for photo in photos),
        twins=numbered(photo.twin for photo in photos),
        poor=np.array([photo.id in flawed for photo in photos]),
        labelled=rows(labels),
        labels=np.array([labels[photo.id] for photo in photos if photo.id in labels], dtype=int),
        waiting=rows(waiting),
        excluded=rows(excluded),
        activations=embedded.activations[0],
    )


def embedded_set(project: Project, encoder: Encoder, training: TrainingSet) -> Embedded:
    """Refuses to go on without a labelled photo, which would silently weaken the model."""
    embedded = features_of(project, encoder, training.photos)
    found = {photo.id for photo in embedded.photos}
    if lost := [photo for photo in training.labelled if photo.paths and photo.id not in found]:
        raise out_of_reach(lost)
    return embedded
