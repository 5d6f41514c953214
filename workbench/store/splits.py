"""The one place that reads and sets the audit flag.

It hands out photos to learn from, and records what was learnt from. `audit` weighs the others.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from workbench.store.answers import Labels, Mark
from workbench.store.photos import Photo, lot, photo_sample, photos_by_id
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

SAMPLE = 3000
"""More would change neither the heads nor the picks, which consider fewer still."""
FIRST = 96
"""The photos with the lowest ids are always in the sample, so their relit copies stay of use."""


class TooFewLabels(WorkbenchError):
    pass


@dataclass(frozen=True)
class TrainingSet:
    """Every training label, and a bounded sample of the other photos outside the audit."""

    photos: list[Photo]
    labels: dict[str, int]
    ungradable: Collection[str]
    seed: int
    marks: Mapping[str, Sequence[Mark]] = field(default_factory=dict)
    values: Mapping[str, float] = field(default_factory=dict)
    """On a numeric scale, each label's number."""

    @property
    def labelled(self) -> list[Photo]:
        return [photo for photo in self.photos if photo.id in self.labels]

    def without(self, groups: Collection[str | None]) -> TrainingSet:
        photos = [photo for photo in self.photos if photo.group_id not in groups]
        labels = {photo.id: self.labels[photo.id] for photo in photos if photo.id in self.labels}
        marks = {key: spots for key, spots in self.marks.items() if key in labels}
        return replace(self, photos=photos, labels=labels, marks=marks)

    def require(self, groups: int, what: str) -> None:
        found, classes = len({p.group_id for p in self.labelled}), len(set(self.labels.values()))
        if found < groups or classes < 2:
            raise TooFewLabels(
                f"{what} needs training labels of 2 classes, from {groups} groups; there are "
                f"{classes} and {found}. Run `workbench pick` and have the photos graded."
            )


def training_set(
    project: Project, labels: Labels, also: Collection[str] = (), sample: int = SAMPLE
) -> TrainingSet:
    """Records the labelled photos as exposed. The sample moves on as photos are graded.

    Whatever also learns from the unlabelled photos must `expose` them.
    """
    with project.transaction():  # No `add` may redraw the audit between reading and recording.
        wanted = trainable(photos_by_id(project, {*labels.of, *also}))
        others = training_sample(project, sample, f"pool {len(labels.answered) + len(also)}")
        photos = {photo.id: photo for photo in [*wanted, *others, *first_photos(project)]}
        known = {key: label for key, label in labels.of.items() if key in photos}
        expose(project, known)
    values = {key: labels.value(key) for key in known} if project.scale.numeric else {}
    return TrainingSet(
        [photos[key] for key in sorted(photos)],
        known,
        labels.ungradable,
        project.settings.seed,
        {key: spots for key, spots in labels.marks.items() if key in known},
        {key: value for key, value in values.items() if value is not None},
    )


def training_sample(project: Project, count: int, purpose: str = "") -> list[Photo]:
    """Of everything that may be learnt from, with or without a label."""
    photos = photo_sample(project, count, purpose, "audit = 0")
    if not photos:
        raise WorkbenchError("There are no photos to learn from. Run `workbench add FOLDER`.")
    return photos


def first_photos(project: Project) -> list[Photo]:
    query = "SELECT id FROM photos WHERE audit = 0 AND NOT removed ORDER BY id LIMIT ?"
    return photos_by_id(project, [key for (key,) in project.db.execute(query, [FIRST])])


def trainable(photos: Iterable[Photo]) -> list[Photo]:
    """Those outside the audit. Only they may decide anything, or be shown with a model's grade."""
    return [photo for photo in photos if photo.audit == 0]


def in_audit(photos: Iterable[Photo]) -> list[Photo]:
    return [photo for photo in photos if photo.audit]


def training_labels(project: Project, labels: Labels) -> list[tuple[str, str, int]]:
    """Photo, group and class of each label outside the audit."""
    rows = project.db.execute(
        "SELECT id, group_id FROM photos WHERE audit = 0"
        " AND id IN (SELECT value FROM json_each(?)) ORDER BY id",
        [json.dumps(list(labels.of))],
    )
    return [(key, group, labels.of[key]) for key, group in rows]


def expose(project: Project, ids: Iterable[str]) -> None:
    """Records that a model has learnt from some photos, even ones that are not added yet.

    Their groups leave the audit, and can never enter it.
    """
    listed = json.dumps(list(ids))
    with project.transaction():
        project.db.execute("INSERT OR IGNORE INTO exposed SELECT value FROM json_each(?)", [listed])
        left = project.db.execute(
            "SELECT group_id FROM photos WHERE audit AND id IN (SELECT value FROM json_each(?))",
            [listed],
        ).fetchall()
        project.db.executemany("UPDATE photos SET audit = 0 WHERE group_id = ?", left)


def exposed(project: Project) -> set[str]:
    return {key for (key,) in project.db.execute("SELECT photo_id FROM exposed")}


def is_settled(project: Project) -> bool:
    """Whether anything has been picked or learnt, after which the audit is never redrawn."""
    query = "SELECT 1 FROM picks UNION ALL SELECT 1 FROM exposed LIMIT 1"
    return bool(project.db.execute(query).fetchone())


def assign(
    project: Project,
    groups: Iterable[Sequence[Photo]],
    twins: Mapping[str, str],
    wrong: Collection[str] = (),
) -> None:
    """Stores each photo's group and near-duplicate, and each group's side of the split.

    A `wrong` group may have dragged its photos out of the audit, so their new groups draw again.
    One with a photo that was learnt from, or was picked to be, never enters it.
    """
    with project.transaction():
        settled, seen = is_settled(project), exposed(project)
        chosen = {
            key for (key,) in project.db.execute("SELECT photo_id FROM picks WHERE NOT drawn")
        }
        for members in groups:
            name = members[0].id
            binding = [p for p in members if p.audit or p.group_id not in wrong or p.id in chosen]
            sides = {photo.audit for photo in binding if settled} - {None}
            audit = all(sides) if sides else lot(project, "audit", name) < project.settings.audit
            audit = audit and seen.isdisjoint(photo.id for photo in members)
            for photo in members:
                if (photo.twin, photo.group_id, photo.audit) != (twins[photo.id], name, audit):
                    project.db.execute(
                        "UPDATE photos SET twin = ?, group_id = ?, audit = ? WHERE id = ?",
                        [twins[photo.id], name, audit, photo.id],
                    )


@dataclass(frozen=True)
class Census:
    photos: int
    grouped: int
    groups: int
    audit_photos: int


def census(project: Project) -> Census:
    query = (
        "SELECT count(*), count(audit), count(DISTINCT group_id), coalesce(sum(audit), 0)"
        " FROM photos WHERE NOT removed"
    )
    return Census(*project.db.execute(query).fetchone())


def audit_groups(project: Project) -> int:
    query = "SELECT count(DISTINCT group_id) FROM photos WHERE audit AND NOT removed"
    return int(project.db.execute(query).fetchone()[0])


def undrawn_audit_ids(project: Project) -> list[str]:
    """In the random order in which batches draw them."""
    left = project.db.execute(
        "SELECT id FROM photos WHERE audit AND NOT removed"
        " AND id NOT IN (SELECT photo_id FROM picks WHERE drawn)"
    )
    return sorted((key for (key,) in left), key=lambda key: lot(project, "draw", key))
