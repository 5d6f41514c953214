"""What each class's Grad-CAM is measured against."""

import numpy as np

from active_learning.arrays import Floats
from workbench.models.model import Model
from workbench.store.project import Project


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
