"""Whether an unattended pass may put a new model into use. Audit photos have no say."""

import numpy as np

from active_learning import gates, metrics
from active_learning.arrays import numbered
from workbench.models.model import Model
from workbench.models.storing import costed, load_model
from workbench.store.answers import Labels
from workbench.store.photos import photos_by_id
from workbench.store.project import Project
from workbench.store.splits import trainable
from workbench.store.versions import miss_cost
from workbench.support.formatting import points
from workbench.training.quick import SIDE_BY_SIDE


def judge(project: Project, challenger: Model, labels: Labels) -> tuple[bool, str]:
    """Whether to promote, and why."""
    scale, margin = project.scale, project.settings.jobs.margin
    if project.recall("pinned"):
        return False, f"Not promoted: model {project.recall('model')} is pinned."
    if len({labels.of[key] for key in challenger.held_out}) < 2:
        return False, "Not promoted: the labels show only one class so far."
    if not project.recall("model"):
        return True, "Promoted: it is the first model."
    incumbent, challenger = load_model(project), costed(project, challenger, miss_cost(project))
    if incumbent.classes != challenger.classes:
        return True, "Promoted: the classes have changed."
    old, new = (model.unseen_probabilities(project, labels.of) for model in (incumbent, challenger))
    photos = trainable(photos_by_id(project, old.keys() & new.keys()))
    if len(photos) < SIDE_BY_SIDE:
        return True, f"Promoted: {len(photos)} held-out labels are too few to show it worse."
    classes = len(scale.classes)
    f1, missed = gates.regressions(
        np.array([labels.of[photo.id] for photo in photos]),
        challenger.decide([new[photo.id] for photo in photos]),
        incumbent.decide([old[photo.id] for photo in photos]),
        numbered(photo.group_id for photo in photos),
        classes,
        metrics.missed(classes, scale.healthy_number) if scale.can_miss else None,
    )
    worse, figures = gates.shown_worse(f1, missed, margin), f"macro-F1 {points(f1)}"
    if missed:
        name = "missed infestations" if scale.healthy else "under-grading"
        figures += f", {name} {points(missed)}"
    outcome = "Not promoted" if worse else "Promoted"
    return not worse, f"{outcome}: {figures}, in points on {len(photos)} held-out labels."
