"""What a model may learn from: every training label, and a bounded sample of the other photos."""

import random
from collections.abc import Collection
from dataclasses import dataclass, replace

from workbench.store.answers import Labels
from workbench.store.photos import Photo, photos_by_id, training_sample
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

FOLDS = 5
SAMPLE = 10_000
"""More would change neither the head nor the picks, which consider fewer still."""


class TooFewLabels(WorkbenchError):
    pass


@dataclass(frozen=True)
class Material:
    photos: list[Photo]
    labels: dict[str, int]
    ungradable: Collection[str]
    seed: int

    @property
    def labelled(self) -> list[Photo]:
        return [photo for photo in self.photos if photo.id in self.labels]

    def without(self, groups: Collection[str | None]) -> "Material":
        photos = [photo for photo in self.photos if photo.group_id not in groups]
        labels = {photo.id: self.labels[photo.id] for photo in photos if photo.id in self.labels}
        return replace(self, photos=photos, labels=labels)

    def folds(self) -> list[set[str | None]]:
        """The labelled groups, dealt out so that each fold gets its share of each class."""
        first = {photo.group_id: self.labels[photo.id] for photo in self.labelled}
        shuffled = random.Random(self.seed).sample(list(first), len(first))
        order = sorted(shuffled, key=first.__getitem__)
        return [set(order[start::FOLDS]) for start in range(FOLDS)]

    def require(self, groups: int, what: str) -> None:
        found, classes = len({p.group_id for p in self.labelled}), len(set(self.labels.values()))
        if found < groups or classes < 2:
            raise TooFewLabels(
                f"{what} needs training labels of 2 classes, from {groups} groups; there are "
                f"{classes} and {found}. Run `workbench pick` and have the photos graded."
            )


def material_of(
    project: Project, labels: Labels, also: Collection[str] = (), sample: int = SAMPLE
) -> Material:
    """Never an audit photo. The sample moves on as photos are offered and graded."""
    wanted = photos_by_id(project, {*labels.of, *also})
    others = training_sample(project, sample, f"pool {len(labels.answered) + len(also)}")
    photos = {photo.id: photo for photo in [*wanted, *others] if photo.audit == 0}
    known = {key: label for key, label in labels.of.items() if key in photos}
    return Material(
        [photos[key] for key in sorted(photos)], known, labels.ungradable, project.settings.seed
    )
