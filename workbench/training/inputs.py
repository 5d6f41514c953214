"""A fingerprint of what a model is fitted on, so that unchanged work is not done again."""

import hashlib
import json

from workbench.features.spec import working_encoder
from workbench.store.answers import Labels
from workbench.store.project import Project


def training_labels(project: Project, labels: Labels) -> list[tuple[str, str, int]]:
    """Photo, group and class of each label outside the audit."""
    rows = project.db.execute(
        "SELECT id, group_id FROM photos WHERE audit = 0"
        " AND id IN (SELECT value FROM json_each(?)) ORDER BY id",
        [json.dumps(list(labels.of))],
    )
    return [(key, group, labels.of[key]) for key, group in rows]


def training_inputs(project: Project, labels: Labels, with_network: bool = True) -> str:
    described = (
        training_labels(project, labels),
        project.scale.classes,
        project.scale.ordered,
        project.settings.head.model_dump(),
        working_encoder(project).as_json(),
        project.recall("network") if with_network else None,
    )
    return hashlib.sha256(repr(described).encode()).hexdigest()[:24]
