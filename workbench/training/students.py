"""How much of its teacher's skill a small model has, and a floor under that for short trainings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.features.spec import Encoder
from workbench.models.model import Model
from workbench.store.photos import Photo
from workbench.store.project import Project
from workbench.store.splits import TrainingSet
from workbench.training.quick import fit_quick

JUDGED_ON = 300
UNTRAINED = "Its backbone is as published: heads on that did better than this much training."


def share_learnt(
    project: Project, teacher: Model, student: Model, photos: Sequence[Photo]
) -> float:
    """The student's accuracy over the teacher's, as the teacher's probabilities expect them.

    Plain agreement would punish a student for photos on which its teacher only guesses.
    """
    models = (teacher, student)
    found = [model.probabilities(project, photos) for model in models]
    keys = sorted(found[0].keys() & found[1].keys())
    taught = np.array([found[0][key] for key in keys])
    own, learnt = (
        taught[np.arange(len(keys)), model.decide([rows[key] for key in keys])].sum()
        for model, rows in zip(models, found, strict=True)
    )
    return float(learnt / own)


def better_student(
    project: Project, teacher: Model, network: Model, encoder: Encoder, training: TrainingSet
) -> tuple[Model, list[str]]:
    """The distilled `network`, or the quick heads on the same backbone before any training.

    On a CPU a few minutes may be too few steps to match those heads, which take seconds.
    """
    if not training.labels:
        return network, []
    others = [photo for photo in training.photos if photo.id not in training.labels][:JUDGED_ON]
    few = replace(training, photos=sorted([*training.labelled, *others], key=lambda one: one.id))
    frozen = fit_quick(project, encoder, few).model
    # The heads fit their own labels closely, so other photos judge wherever there are enough.
    mixed = few.photos[:JUDGED_ON]
    judging = others if 3 * len(others) >= len(mixed) else mixed
    trained, untrained = (share_learnt(project, teacher, one, judging) for one in (network, frozen))
    return (network, []) if trained >= untrained else (frozen, [UNTRAINED])
