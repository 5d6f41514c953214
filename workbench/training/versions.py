"""The list of trained models, and which of them is in use."""

import json
from dataclasses import dataclass
from typing import Any

from workbench.errors import WorkbenchError
from workbench.project.folder import Project

MAX_MISS_COST = 100
QUICK, FINE_TUNED, SMALL, RECIPE = "quick", "fine-tuned", "small", "recipe"
NETWORK = "network"
"""The kind of a fine-tuned network on its own, which is a part of models."""
TRIAL = "trial"
"""The kind of a model that was trained only to be compared."""
ASIDE = (NETWORK, TRIAL)


@dataclass(frozen=True)
class Version:
    id: int
    at: str
    kind: str
    labels: int
    """Training labels."""
    spent: int
    """All grades given when it was trained, audit and repeat grades included."""
    verdict: str
    forecast: dict[str, Any] | None
    current: bool


def versions(project: Project) -> list[Version]:
    current = project.recall("model")
    rows = project.db.execute(
        "SELECT id, at, kind, labels, spent, verdict, forecast FROM models ORDER BY id"
    )
    return [
        Version(**{**row, "forecast": json.loads(row["forecast"])}, current=row["id"] == current)
        for row in rows
    ]


def version(project: Project, number: int | None = None) -> Version:
    """The numbered model, or the one in use."""
    for one in versions(project):
        if one.id == number or (number is None and one.current):
            return one
    if number is None:
        raise WorkbenchError("There is no model yet. Run `workbench train`.")
    raise WorkbenchError(f"There is no model {number}. `workbench models` lists them.")


def use_model(project: Project, number: int) -> Version:
    """Makes `predict` and `export` use a model; this is how to roll back."""
    from workbench.training.warming import warm_cache

    project.remember("model", version(project, number).id)
    warm_cache(project)
    return version(project)


def miss_cost(project: Project) -> float:
    return float(project.recall("miss cost") or 1)


def set_miss_cost(project: Project, cost: float) -> None:
    """How many ordinary errors a missed infestation is worth, to `predict` and `export`."""
    if not project.scale.can_miss:
        raise WorkbenchError("Name the scale's `healthy` class in workbench.toml first.")
    if not 1 <= cost <= MAX_MISS_COST:
        raise WorkbenchError(f"The cost must be from 1 to {MAX_MISS_COST}; got {cost}.")
    project.remember("miss cost", cost)


def bundle_name(project: Project, number: int, target: str) -> str:
    cost = miss_cost(project)
    return f"model-{number}-{target}" + (f"-cost-{cost:g}" if cost != 1 else "")
