"""Sends the labels that look wrong to the senior rater's queue."""

from dataclasses import dataclass

from workbench.models.storing import load_model
from workbench.store.answers import Labels, Origin
from workbench.store.photos import photos_by_id
from workbench.store.project import Project
from workbench.store.queue import reviews, send_for_review, waiting_for_review

UNLIKELY_BELOW = 0.05
ENOUGH_LABELS_PER_CLASS = 15


@dataclass(frozen=True)
class Suspect:
    id: str
    path: str
    reason: str
    label: str
    suggested: str
    """The class that a fit without the photo's group finds likeliest."""


@dataclass(frozen=True)
class SecondLooks:
    photos: list[Suspect]
    """Those that were sent just now."""
    waiting: list[Suspect]
    """Those that were sent before, and that no senior has settled."""
    note: str = ""


def review(project: Project, count: int = 10) -> SecondLooks:
    """Queues the training labels that a fit without their group finds least likely."""
    model, labels = load_model(project), Labels(project)
    if model.classes != project.scale.classes:
        return SecondLooks([], [], "No label was checked: the scale has changed. Train first.")
    needed = ENOUGH_LABELS_PER_CLASS * len(model.classes)
    if len(model.held_out) < needed:
        return SecondLooks([], [], f"No label was checked: that takes {needed} training labels.")
    unseen = model.unseen_probabilities(project, labels.of)
    chance = {key: chances[labels.of[key]] for key, chances in unseen.items()}
    pending = {row["photo_id"] for row in waiting_for_review(project, labels)}
    closed = {row["photo_id"] for row in reviews(project)} - pending
    closed |= {answer.photo_id for answer in labels.standing if answer.origin == Origin.FIELD}
    doubted = {key for key in chance if chance[key] < UNLIKELY_BELOW} - closed
    # A label that was flagged stays so until it is settled, whatever a later model makes of it.
    doubted |= (pending & chance.keys()) - set(labels.disputed)

    new: list[Suspect] = []
    waiting = []
    for photo in sorted(photos_by_id(project, doubted), key=lambda photo: chance[photo.id]):
        label, file = model.classes[labels.of[photo.id]], photo.file(project)
        suspect = Suspect(
            id=photo.id,
            path=str(file or next(iter(photo.paths), photo.id)),
            reason=f"graded {label}, unlike similar photos",
            label=label,
            suggested=model.classes[int(unseen[photo.id].argmax())],
        )
        if photo.id in pending:
            waiting.append(suspect)
        elif file and len(new) < count:
            new.append(suspect)
    send_for_review(project, {one.id: one.reason for one in new})
    note = "" if doubted else "No label looks wrong."
    if others := len(pending - doubted):
        note = f"Other photos that wait for a senior rater: {others}."
    return SecondLooks(new, waiting, note)
