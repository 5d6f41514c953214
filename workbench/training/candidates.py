"""Pretrained backbones wait as candidates until the training labels show that they help."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from active_learning.metrics import Estimate, paired_mean
from workbench.features.spec import Branch, Encoder, prepared, stock_encoder, working_encoder
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.splits import training_labels, training_set
from workbench.support.errors import WorkbenchError
from workbench.support.files import now
from workbench.training.quick import fit_quick, log_losses

Use = Literal["join", "replace", "off"]
ENOUGH_LABELS = 60
GROWTH_BEFORE_REVIEW = 1.5
MIN_GAIN = 0.01


@dataclass(frozen=True)
class Candidate:
    id: int
    name: str
    use: Use
    forced: bool
    verdict: str


def list_backbones(project: Project) -> list[Candidate]:
    """The backbones that `pretrain` has made, and whether each feeds the features."""
    return [
        Candidate(
            r["id"], json.loads(r["branch"])["name"], r["use"], bool(r["forced"]), r["verdict"]
        )
        for r in project.db.execute("SELECT * FROM backbones ORDER BY id")
    ]


def add_candidate(project: Project, branch: Branch) -> int:
    return project.insert(
        "backbones",
        at=now(),
        branch=json.dumps(asdict(branch)),
        use="off",
        forced=False,
        compared_at=0,
        verdict=f"Waiting: it is put to the test at {ENOUGH_LABELS} training labels.",
    )


def use_backbone(project: Project, number: int, use: Use) -> list[Candidate]:
    """Forces a backbone on or off. At most one is in use."""
    if number not in [one.id for one in list_backbones(project)]:
        raise WorkbenchError(f"There is no backbone {number}. `workbench backbones` lists them.")
    with project.transaction():
        _switch(project, number, use)
        project.db.execute("UPDATE backbones SET forced = 1 WHERE id = ?", [number])
    return list_backbones(project)


def review_backbones(project: Project, labels: Labels) -> list[str]:
    """Compares the candidates that are due, switches to a winner, and returns what it found."""
    count, notes = len(training_labels(project, labels)), []
    if count < ENOUGH_LABELS or any(b.forced and b.use != "off" for b in list_backbones(project)):
        return []
    due = "SELECT * FROM backbones WHERE NOT forced AND compared_at * ? <= ? ORDER BY id"
    for row in project.db.execute(due, [GROWTH_BEFORE_REVIEW, count]).fetchall():
        branch, stock = (
            Branch(**json.loads(row["branch"])),
            prepared(project, stock_encoder(project)),
        )
        in_use = row["use"] != "off" and working_encoder(project) == stock.using(branch, row["use"])
        uses: list[Use] = ["join", "replace"]
        gains = _gains(
            project,
            labels,
            stock if in_use else working_encoder(project),
            [stock.using(branch, use) for use in uses],
        )
        best = int(np.argmax([gain.value for gain in gains]))
        gain = gains[best]
        # It must win clearly to get in, and then only has to stay ahead.
        wins = gain.value > 0 if in_use else gain.low > 0 and gain.value > MIN_GAIN
        verdict = (
            f"Backbone {row['id']} is {'in use' if wins else 'not in use'}: on {count} held-out "
            f"labels it changes the log loss by {-gain.value:+.3f} "
            f"({-gain.high:+.3f} to {-gain.low:+.3f}; below 0 is a gain)."
        )
        with project.transaction():
            _switch(project, row["id"], uses[best] if wins else "off")
            project.db.execute(
                "UPDATE backbones SET compared_at = ?, verdict = ? WHERE id = ?",
                [count, verdict, row["id"]],
            )
        notes.append(verdict)
    return notes


def _gains(
    project: Project, labels: Labels, baseline: Encoder, others: list[Encoder]
) -> list[Estimate]:
    training = training_set(project, labels)
    fit = fit_quick(project, baseline, training)
    ids, groups = list(fit.model.held_out), fit.pool.groups[fit.pool.labelled]
    before = log_losses(fit.model.held_out, ids, labels.of)
    after = (
        log_losses(fit_quick(project, e, training).model.held_out, ids, labels.of) for e in others
    )
    return [paired_mean(before - losses, groups) for losses in after]


def _switch(project: Project, number: int, use: Use) -> None:
    if use != "off":
        project.db.execute("UPDATE backbones SET use = 'off'")
    project.db.execute("UPDATE backbones SET use = ? WHERE id = ?", [use, number])
