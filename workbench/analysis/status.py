"""`status`: where the project stands, and what to do next."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from workbench.selection.budget import allowance
from workbench.store import access
from workbench.store.answers import Labels
from workbench.store.conditions import Condition, new_conditions
from workbench.store.project import Project
from workbench.store.queue import waiting
from workbench.store.splits import census, training_labels
from workbench.store.versions import ASIDE, Version, miss_cost, model_with_inputs, versions
from workbench.training.inputs import training_inputs

ADD, TRAIN, PICK = "workbench add FOLDER", "workbench train", "workbench pick -n 20"
UP, SYNC, EXPORT = "workbench up", "workbench sync", "workbench export --target onnx --out DIR"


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
    forecast: dict[str, Any] | None
    """From the latest training, whichever model is in use. `labels` says how many it had."""
    miss_cost: float
    budget_spent: bool
    """Whether `[budget]` lets unattended passes ask for no more. Waiting photos count."""
    new_conditions: list[Condition]
    next: str
    """A command that works now."""


def status(project: Project) -> Status:
    labels, split, models = Labels(project), census(project), versions(project)
    counts, pending = Counter(labels.of.values()), len(waiting(project, labels))
    model = next((one for one in models if one.current), None)
    trainable = len(training_labels(project, labels))
    without_label = len(labels.answered) - len(labels.of)
    forecast = _forecast(models, split.photos - split.audit_photos - trainable - without_label)
    budget_spent = allowance(project, labels, pending) < 1
    conditions = new_conditions(project)
    enough = budget_spent or bool(forecast and forecast["stop"] and not conditions)

    if not split.photos or project.recall("regroup"):
        step = ADD
    elif needs_training(project, labels) and not (model and model.pinned):
        step = TRAIN  # Training by hand would replace a pinned model.
    elif pending:
        # The managed Label Studio answers only while `up` runs, and `up` syncs by itself.
        server = access.stored(project, "current")
        step = SYNC if server and not server.password else UP
    elif len(labels.answered) >= split.photos:
        step = EXPORT if model else ADD
    else:
        step = EXPORT if model and enough else PICK
    return Status(
        photos=split.photos,
        groups=split.groups,
        audit_photos=split.audit_photos,
        labelled=len(labels.of),
        training_labels=trainable,
        by_class={name: counts[number] for number, name in enumerate(project.scale.classes)},
        cannot_grade=len(labels.ungradable),
        spent=labels.spent,
        waiting=pending,
        model=model,
        forecast=forecast,
        miss_cost=miss_cost(project),
        budget_spent=budget_spent,
        new_conditions=conditions,
        next=step,
    )


def _forecast(models: list[Version], unlabelled: int) -> dict[str, Any] | None:
    for model in reversed(models):
        if model.forecast and model.kind not in ASIDE:
            if not model.forecast["more"] and unlabelled > 0:
                return None  # It found nothing left to label, and photos have arrived since.
            return model.forecast | {"labels": model.labels}
    return None


def needs_training(project: Project, labels: Labels) -> bool:
    trained = model_with_inputs(project, training_inputs(project, labels), any_recipe=True)
    return bool(training_labels(project, labels)) and not trained
