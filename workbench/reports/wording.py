"""Sentences that the command line and the dashboard share."""

from collections.abc import Mapping
from typing import Any

from workbench.analysis.status import ADD, EXPORT, PICK, SYNC, TRAIN, UP, Status
from workbench.support.formatting import counted

STEPS = {
    ADD: "Add photos",
    TRAIN: "Train on the new labels",
    PICK: "Pick the next photos to grade",
    UP: "Have the waiting photos graded. Unless it is running, start Label Studio",
    SYNC: "Have the waiting photos graded, and fetch the grades",
    EXPORT: "Export the model",
}
BUDGET_SPENT = "The label budget is spent, so the queue is no longer refilled."


def outlook(forecast: Mapping[str, Any] | None) -> str:
    if not forecast:
        return ""
    if not forecast["more"]:
        return "Every photo that may train has a label. Add photos to go further."
    value, low, high = (100 * forecast["gain"][end] for end in ("value", "low", "high"))
    advice = " That is little: consider stopping." if forecast["stop"] else ""
    return (
        f"{counted(forecast['more'], 'more training label')} should add about {value:.1f} points "
        f"of accuracy ({low:+.1f} to {high:+.1f}).{advice}"
    )


def todays_outlook(status: Status) -> str:
    """The latest forecast, with its age if the labels have changed since."""
    if not status.forecast:
        return ""
    if (then := status.forecast["labels"]) == status.training_labels:
        return outlook(status.forecast)
    return (
        f"{outlook(status.forecast)} This was forecast at {counted(then, 'training label')}; "
        f"today's count is {status.training_labels:,}."
    )


def next_step(status: Status) -> str:
    return f"{STEPS[status.next]}: `{status.next}`"


def cost_in_force(cost: float) -> str:
    if cost == 1:
        return ""
    return (
        f"A missed infestation counts as {cost:g} errors, which trades accuracy for fewer misses."
    )


def status_lines(status: Status) -> list[str]:
    # Names are quoted, as classes are often numbers themselves.
    classes = ", ".join(f'"{name}" ({count:,})' for name, count in status.by_class.items())
    lines = [
        f"Photos    {status.photos:,} in {counted(status.groups, 'group')}; "
        f"{status.audit_photos:,} held out for the audit",
        f"Labelled  {status.labelled:,}: {classes}",
        f"Waiting   {status.waiting:,} for a grade; {status.cannot_grade:,} could not be graded",
    ]
    if model := status.model:
        pinned = ", pinned" if model.pinned else ""
        labels = counted(model.labels, "training label")
        lines.append(f"Model     {model.id}, {model.kind}, on {labels}{pinned}")
    lines += [todays_outlook(status), cost_in_force(status.miss_cost)]
    if status.budget_spent:
        lines.append(BUDGET_SPENT)
    lines += [condition.sentence for condition in status.new_conditions]
    return [line for line in lines if line]
