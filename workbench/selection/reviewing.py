"""Fills the senior rater's queue: differences between raters, and labels that look wrong."""

from workbench.models.model import load_model
from workbench.selection.batches import Batch, Picked
from workbench.store.answers import Labels, Origin
from workbench.store.photos import photos_by_id
from workbench.store.project import Project
from workbench.store.queue import send_for_review

UNLIKELY_BELOW = 0.05
ENOUGH_LABELS_PER_CLASS = 15


def review(project: Project, count: int = 10) -> Batch:
    """Queues the training labels that a fit without their group finds least likely."""
    model, labels = load_model(project), Labels(project)
    if model.classes != project.scale.classes or len(
        model.held_out
    ) < ENOUGH_LABELS_PER_CLASS * len(model.classes):
        return Batch([])
    fair = model.unseen_probabilities(project, labels.of)
    seen = {key for (key,) in project.db.execute("SELECT photo_id FROM reviews")}
    seen |= {answer.photo_id for answer in labels.standing if answer.origin == Origin.FIELD}
    chance = {key: shares[labels.of[key]] for key, shares in fair.items() if key not in seen}
    suspects = [
        p
        for p in photos_by_id(project, chance)
        if chance[p.id] < UNLIKELY_BELOW and p.file(project)
    ]
    picked = [
        Picked(
            p.id,
            str(p.file(project)),
            f"graded {model.classes[labels.of[p.id]]}, unlike similar photos",
        )
        for p in sorted(suspects, key=lambda photo: chance[photo.id])[:count]
    ]
    send_for_review(project, {one.id: one.reason for one in picked})
    return Batch(picked)
