"""The model's accuracy for each camera, site and date."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from active_learning import metrics
from active_learning.metrics import Estimate
from workbench.analysis.evaluation import MIN_GROUPS
from workbench.analysis.scoring import on_audit
from workbench.models.storing import load_model
from workbench.store.answers import Labels
from workbench.store.audit import audit_sample
from workbench.store.conditions import Condition, condition_sizes, conditions_of, new_conditions
from workbench.store.photos import photos_by_id
from workbench.store.project import Project
from workbench.store.splits import trainable

MOST_VALUES = 20
"""Of each column: the new ones, and then those with most photos."""


@dataclass(frozen=True)
class ConditionScore:
    condition: Condition
    new: bool
    scored: int
    """Audit photos."""
    accuracy: Estimate | None


def accuracy_by_condition(project: Project) -> list[ConditionScore]:
    """Nothing for a column with a single value, or without a model."""
    sizes = condition_sizes(project)
    values = Counter(column for column, _ in sizes)
    if not project.recall("model") or max(values.values(), default=0) < 2:
        return []
    model, labels = load_model(project), Labels(project)
    if any(project.scale.number(name) is None for name in model.classes):
        return []
    sample = audit_sample(project, labels)
    scored, rows = on_audit(project, model, sample), defaultdict(list)
    for row, photo in enumerate(scored.photos):
        for pair in conditions_of(photo).items():
            rows[pair].append(row)
    trained = trainable(photos_by_id(project, labels.of))
    counts = Counter(pair for photo in trained for pair in conditions_of(photo).items())
    new = {(one.column, one.value) for one in new_conditions(project)}

    found = []
    for column in [name for name, count in values.items() if count > 1]:
        pairs = [pair for pair in sizes if pair[0] == column]
        pairs.sort(key=lambda pair: (pair not in new, -sizes[pair]))
        for pair in sorted(pairs[:MOST_VALUES]):
            own, accuracy = rows[pair], None
            if len(set(scored.groups[own])) >= MIN_GROUPS:
                accuracy = metrics.estimate(
                    metrics.accuracy,
                    scored.truth[own],
                    scored.predicted[own],
                    scored.groups[own],
                    len(project.scale.classes),
                    scored.weights[own],
                )
            condition = Condition(*pair, sizes[pair], counts[pair])
            found.append(ConditionScore(condition, pair in new, len(own), accuracy))
    return found
