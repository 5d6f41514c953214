"""A fingerprint of what a model is fitted on, so that unchanged work is not done again."""

import hashlib

from workbench.features.spec import working_encoder
from workbench.models.adoption import adopted_number
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.splits import training_labels


def training_inputs(project: Project, labels: Labels, with_network: bool = True) -> str:
    given = training_labels(project, labels)
    described = (
        given,
        project.scale.classes,
        project.scale.ordered,
        project.settings.head.model_dump(),
        working_encoder(project).as_json(),
        adopted_number(project) if with_network else None,
        [(labels.marks.get(key), labels.value(key)) for key, _, _ in given],
    )
    return hashlib.sha256(repr(described).encode()).hexdigest()[:24]
