"""`export`: a bundle of a model, with its accuracy on its card."""

from pathlib import Path

from workbench.analysis.evaluation import card_scores
from workbench.deployment.exporting import Exported, write_model
from workbench.store.project import Project


def export(
    project: Project,
    target: str = "onnx",
    out: str | Path | None = None,
    heat_maps: bool = False,
    engine: bool = False,
    model: int | None = None,
    force: bool = False,
) -> Exported:
    """Without `out`, writes to `exports/` and points `exports/current` at the model in use."""
    return write_model(project, card_scores, target, out, heat_maps, engine, model, force)
