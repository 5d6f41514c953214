"""`status`: where the project stands, and what to do next."""

from collections import Counter
from dataclasses import dataclass

from workbench.store.answers import Labels, Origin
from workbench.store.project import Project
from workbench.store.queue import waiting
from workbench.store.splits import census, training_labels
from workbench.store.versions import Version, model_with_inputs, versions
from workbench.training.inputs import training_inputs


@dataclass(frozen=True)
class Status:
    photos: int
    groups: int
    audit_photos: int
    labelled: int
    training_labels: int
    by_class: dict[str, int]
    cannot_grade: int
    spent: int
    waiting: int
    model: Version | None
    next: str


def status(project: Project) -> Status:
    labels = Labels(project)
    split = census(project)
    photos = split.photos
    counts, pending = Counter(labels.of.values()), waiting(project, labels)
    model = next((one for one in versions(project) if one.current), None)
    if not photos or project.recall("regroup"):
        step = "workbench add FOLDER"
    elif needs_training(project, labels):
        step = "workbench train"
    elif pending:
        step = "workbench sync" if project.recall(f"queue {Origin.GRADING}") else "workbench up"
    elif model and (len(labels.answered) >= photos or (model.forecast or {}).get("stop")):
        step = "workbench export --target onnx --out DIR"
    else:
        step = "workbench pick -n 20"
    return Status(
        photos=photos,
        groups=split.groups,
        audit_photos=split.audit_photos,
        labelled=len(labels.of),
        training_labels=len(training_labels(project, labels)),
        by_class={name: counts[number] for number, name in enumerate(project.scale.classes)},
        cannot_grade=len(labels.ungradable),
        spent=labels.spent,
        waiting=len(pending),
        model=model,
        next=step,
    )


def needs_training(project: Project, labels: Labels) -> bool:
    trained = model_with_inputs(project, training_inputs(project, labels), any_recipe=True)
    return bool(training_labels(project, labels)) and not trained
