"""The backbones that `pretrain` has made, and what is known of each."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from workbench.store.project import Project
from workbench.support.files import now

Use = Literal["join", "replace", "off"]


@dataclass(frozen=True)
class Backbone:
    id: int
    branch: dict[str, Any]
    use: Use
    forced: bool
    compared_at: int
    """The training labels at its last comparison."""
    verdict: str


def backbones(project: Project) -> list[Backbone]:
    query = "SELECT id, branch, use, forced, compared_at, verdict FROM backbones ORDER BY id"
    return [
        Backbone(number, json.loads(branch), use, bool(forced), compared_at, verdict)
        for number, branch, use, forced, compared_at, verdict in project.db.execute(query)
    ]


def backbone_in_use(project: Project) -> Backbone | None:
    return next((one for one in backbones(project) if one.use != "off"), None)


def add_backbone(project: Project, branch: dict[str, Any], verdict: str) -> int:
    return project.insert(
        "backbones",
        at=now(),
        branch=json.dumps(branch),
        use="off",
        forced=False,
        compared_at=0,
        verdict=verdict,
    )


def update_backbone(project: Project, backbone: Backbone) -> None:
    """At most one is in use."""
    with project.transaction():
        if backbone.use != "off":
            project.db.execute("UPDATE backbones SET use = 'off'")
        project.db.execute(
            "UPDATE backbones SET use = :use, forced = :forced, compared_at = :compared_at,"
            " verdict = :verdict WHERE id = :id",
            vars(backbone),
        )


def weights_in_use(project: Project) -> str:
    """Text that holds the name of every weights file that a model or a backbone needs."""
    query = "SELECT encoder FROM models UNION ALL SELECT branch FROM backbones"
    return " ".join(text for (text,) in project.db.execute(query))
