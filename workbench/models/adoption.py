"""The fine-tuned network that quick models join."""

from workbench.features.spec import Encoder, working_encoder
from workbench.store.project import Project
from workbench.store.versions import stored_model


def adopted_number(project: Project) -> int | None:
    """Of the network that overtook the quick model, while it still fits the settings."""
    if not (number := project.recall("network")):
        return None
    stored = stored_model(project, number)
    classes = [project.eras.of_model(name, number) for name in stored.classes]
    sees_alike = Encoder.from_json(stored.encoder).sees_as(working_encoder(project))
    return int(number) if classes == project.scale.classes and sees_alike else None
