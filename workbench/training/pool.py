"""The project's training photos in the form that heads and strategies take."""

from collections.abc import Collection

import numpy as np

from active_learning.arrays import Ints, numbered
from active_learning.heads.interface import HeadOptions
from active_learning.strategies import Pool
from workbench.features.embedding import Embedded, features_of
from workbench.features.marks import marks_in_view, takes_marks
from workbench.features.relighting import photos_to_relight
from workbench.features.spec import Encoder
from workbench.store.photos import flaws, require_all
from workbench.store.project import Project
from workbench.store.seasons import inherited_ids, left_out
from workbench.store.splits import TrainingSet
from workbench.support.progress import say


def as_pool(
    project: Project,
    embedded: Embedded,
    training: TrainingSet,
    waiting: Collection[str] = (),
    excluded: Collection[str] = (),
) -> Pool:
    photos, scale, head = embedded.photos, project.scale, project.settings.head
    flawed, labelled = flaws(photos), [photo.id for photo in photos if photo.id in training.labels]
    space, patches = embedded.for_heads(photos_to_relight(photos))
    marks = training.marks if takes_marks(project, embedded.source.encoder) else {}
    grades = None
    if scale.numeric:
        grades = np.array([scale.numeric.position(training.values[key]) for key in labelled])

    def rows(ids: Collection[str]) -> Ints:
        return np.flatnonzero([photo.id in ids for photo in photos])

    return Pool(
        space=space,
        options=HeadOptions(len(scale.classes), scale.ordered, head.balance, head.pool_use),
        class_names=tuple(scale.classes),
        groups=numbered(photo.group_id for photo in photos),
        twins=numbered(photo.twin for photo in photos),
        poor=np.array([photo.id in flawed for photo in photos]),
        labelled=rows(training.labels),
        labels=np.array([training.labels[key] for key in labelled], dtype=int),
        waiting=rows(waiting),
        excluded=rows({*excluded, *training.ungradable}),
        patches=patches,
        marks=marks_in_view(project, photos, marks),
        grades=grades,
    )


def embedded_set(project: Project, encoder: Encoder, training: TrainingSet) -> Embedded:
    """Refuses to go on without a labelled photo, which would silently weaken the model."""
    embedded = features_of(project, encoder, training.photos)
    found = {photo.id for photo in embedded.photos}
    gone = inherited_ids(project).intersection(p.id for p in training.labelled if not p.paths)
    require_all(training.labelled, found | gone)
    if gone - found:
        say(left_out(len(gone - found)))
    return embedded
