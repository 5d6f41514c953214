"""The list of trained models, and which of them is in use."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from workbench.store.project import Project
from workbench.support.errors import WorkbenchError
from workbench.support.files import now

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
    pinned: bool


def versions(project: Project) -> list[Version]:
    current = project.recall("model")
    rows = project.db.execute(
        "SELECT id, at, kind, labels, spent, verdict, forecast FROM models ORDER BY id"
    )
    pinned = bool(project.recall("pinned"))
    return [
        Version(
            **{**row, "forecast": json.loads(row["forecast"])},
            current=row["id"] == current,
            pinned=pinned and row["id"] == current,
        )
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


def put_into_use(project: Project, number: int, pin: bool = False) -> None:
    """Unattended passes leave a pinned model in use."""
    with project.transaction():
        project.remember("model", number)
        project.remember("pinned", pin)


@dataclass(frozen=True)
class Stored:
    """What it takes to load a model, or to train one like it."""

    file: str
    classes: list[str]
    encoder: str
    inputs: str
    """A fingerprint of the labels and settings that it was fitted on."""
    recipe: str | None
    """As JSON. Models from before format 3 have one only if a recipe file made them."""


def stored_model(project: Project, number: int) -> Stored:
    query = "SELECT file, classes, encoder, inputs, recipe FROM models WHERE id = ?"
    row = project.db.execute(query, [number]).fetchone()
    return Stored(**{**row, "classes": json.loads(row["classes"])})


def add_version(
    project: Project,
    stored: Stored,
    kind: str,
    labels: int,
    spent: int,
    verdict: str,
    forecast: dict[str, Any] | None,
) -> int:
    values = asdict(stored) | {"classes": json.dumps(stored.classes)}
    return project.insert(
        "models",
        at=now(),
        kind=kind,
        labels=labels,
        spent=spent,
        verdict=verdict,
        forecast=json.dumps(forecast),
        **values,
    )


def model_with_inputs(project: Project, inputs: str, any_recipe: bool = False) -> int | None:
    """The newest model with this fingerprint. A recipe's name may follow it after a space."""
    query = "SELECT max(id) FROM models WHERE inputs = ?1 OR (?2 AND inputs LIKE ?1 || ' %')"
    number: int | None = project.db.execute(query, [inputs, any_recipe]).fetchone()[0]
    return number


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
