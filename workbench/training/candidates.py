"""Pretrained backbones wait as candidates until the training labels show that they help."""

from dataclasses import asdict, dataclass, replace

from active_learning import gates
from active_learning.metrics import Estimate
from workbench.features.spec import Branch, Encoder, working_encoder
from workbench.models.warming import warm_cache
from workbench.store.answers import Labels
from workbench.store.backbones import Use, add_backbone, backbones, update_backbone
from workbench.store.project import Project
from workbench.store.splits import training_labels, training_set
from workbench.support.errors import WorkbenchError
from workbench.training.quick import fit_quick

ENOUGH_LABELS = 60
GROWTH_BEFORE_REVIEW = 1.5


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
        Candidate(b.id, b.branch["name"], b.use, b.forced, b.verdict) for b in backbones(project)
    ]


def add_candidate(project: Project, branch: Branch) -> int:
    verdict = f"Waiting: it is put to the test at {ENOUGH_LABELS} training labels."
    return add_backbone(project, asdict(branch), verdict)


def use_backbone(project: Project, number: int, use: Use) -> list[Candidate]:
    """Forces a backbone on or off. At most one is in use."""
    known = {one.id: one for one in backbones(project)}
    if number not in known:
        raise WorkbenchError(f"There is no backbone {number}. `workbench backbones` lists them.")
    update_backbone(project, replace(known[number], use=use, forced=True))
    warm_cache(project)
    return list_backbones(project)


def review_backbones(project: Project, labels: Labels) -> list[str]:
    """Compares the candidates that are due, switches to a winner, and returns what it found."""
    count, notes = len(training_labels(project, labels)), []
    if count < ENOUGH_LABELS or any(b.forced and b.use != "off" for b in backbones(project)):
        return []
    for backbone in backbones(project):
        if backbone.forced or count < GROWTH_BEFORE_REVIEW * backbone.compared_at:
            continue
        in_use = backbone.use != "off" and working_encoder(project, backbone) == working_encoder(
            project
        )
        options = [replace(backbone, use="join"), replace(backbone, use="replace")]
        baseline = working_encoder(project, None) if in_use else working_encoder(project)
        gains = _gains(project, labels, baseline, [working_encoder(project, b) for b in options])
        if not gains:
            continue
        best, gain = max(zip(options, gains, strict=True), key=lambda pair: pair[1].value)
        wins = gates.wins(gain, in_use)
        verdict = (
            f"Backbone {backbone.id} is {'in use' if wins else 'not in use'}: on {count} held-out "
            f"labels it changes the log loss by {-gain.value:+.3f} "
            f"({-gain.high:+.3f} to {-gain.low:+.3f}; below 0 is a gain)."
        )
        use = best.use if wins else "off"
        update_backbone(project, replace(backbone, use=use, compared_at=count, verdict=verdict))
        notes.append(verdict)
    return notes


def _gains(
    project: Project, labels: Labels, baseline: Encoder, others: list[Encoder]
) -> list[Estimate]:
    """None where the labels come from too few groups to hold any out."""
    training = training_set(project, labels)
    fit = fit_quick(project, baseline, training)
    if not fit.model.fairly_held_out:
        return []
    pool = fit.pool
    after = (fit_quick(project, encoder, training).pool.head.held_out for encoder in others)
    groups = pool.groups[pool.labelled]
    return [gates.log_loss_gain(new, pool.head.held_out, pool.labels, groups) for new in after]
