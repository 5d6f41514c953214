"""The record of unattended passes."""

import json
from dataclasses import dataclass, field

from workbench.store.project import Project
from workbench.support.files import now


@dataclass
class Pass:
    at: str = field(default_factory=now)
    count: int = 1
    """Passes in a row with the same outcome share a record."""
    done: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def passes(project: Project) -> list[Pass]:
    rows = project.db.execute("SELECT * FROM passes ORDER BY id")
    return [Pass(r["at"], r["count"], json.loads(r["done"]), json.loads(r["failed"])) for r in rows]


def record_pass(project: Project, this: Pass) -> None:
    outcome = {"done": json.dumps(this.done), "failed": json.dumps(this.failed)}
    repeated = project.db.execute(
        "UPDATE passes SET until = :at, count = count + 1"
        " WHERE id = (SELECT max(id) FROM passes) AND done = :done AND failed = :failed",
        {"at": this.at, **outcome},
    )
    if not repeated.rowcount:
        project.insert("passes", at=this.at, until=this.at, count=1, **outcome)
