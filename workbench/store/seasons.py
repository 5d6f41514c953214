"""What a project takes over from last season's.

Inherited photos are rows without files. They train, and are in no audit and no summary.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace

from workbench.store.answers import Labels, Origin, record
from workbench.store.photos import Photo
from workbench.store.project import Project
from workbench.store.splits import expose, exposed
from workbench.store.versions import add_version, put_into_use, stored_model, version
from workbench.support.formatting import counted

THIS_SEASON = "id NOT IN (SELECT photo_id FROM inherited)"
"""A condition on `photos`."""
KEPT_STATE = ("aspect", "aspect from", "detail", "detector", "miss cost")


def inherited_ids(project: Project) -> set[str]:
    return {key for (key,) in project.db.execute("SELECT photo_id FROM inherited")}


def left_out(count: int) -> str:
    return (
        f"Training leaves out {counted(count, 'inherited label')}, since it needs the photos "
        "themselves. To use them, run `workbench add` on those photos."
    )


def inherit_labels(project: Project, old: Project, labels: Labels, photos: Sequence[Photo]) -> None:
    """The votes that count, and the marks. They cost this season's raters nothing."""
    source, answers = f"inherited from {old.folder.name}", []
    for photo in photos:
        for vote in labels.votes[photo.id].values():
            label = vote.label and old.scale.spelling(vote.label)
            vote = replace(vote, label=label, origin=Origin.TABLE, source=source, seconds=None)
            answers.append(replace(vote, key=f"inherited {vote.rater}", marks=()))
        if marks := tuple(labels.marks.get(photo.id, ())):
            answers.append(replace(answers[-1], kind="marks", label=None, key="marks", marks=marks))
    with project.transaction():
        for photo in photos:
            # This season's plant 1 is another plant, so only the groups come along.
            row = asdict(replace(photo, plant=None))
            del row["paths"]
            project.insert("photos", **row)
            project.insert("inherited", photo_id=photo.id)
        record(project, answers)
        # The old audit photos train from now on, and nothing that was learnt from is ever audited.
        expose(project, exposed(old) | {photo.id for photo in photos})
        _copy(project, old, "shapes")
        for key in KEPT_STATE:
            if (value := old.recall(key)) is not None:
                project.remember(key, value)


def inherit_model(project: Project, old: Project, number: int) -> int:
    """Returns its new number."""
    listed, stored = version(old, number), stored_model(old, number)
    classes = [old.eras.of_model(name, number) for name in stored.classes]
    stored = replace(stored, classes=classes, inputs="")
    verdict = f"Inherited from {old.folder.name}, where it was model {number}."
    new = add_version(project, stored, listed.kind, listed.labels, 0, verdict, None)
    if listed.current:
        put_into_use(project, new)
    return new


def inherit_backbones(project: Project, old: Project) -> None:
    _copy(project, old, "backbones")


def _copy(project: Project, old: Project, table: str) -> None:
    for row in old.db.execute(f"SELECT * FROM {table}"):
        project.insert(table, **row)
