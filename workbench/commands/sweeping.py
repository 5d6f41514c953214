"""`sweep`, with its plot."""

from collections.abc import Sequence
from pathlib import Path

from workbench.analysis.results import Sweep
from workbench.analysis.sweeping import run_sweep
from workbench.reports.studies import sweep_plot
from workbench.store.project import Project


def sweep(
    project: Project,
    backbones: Sequence[str] = (),
    sizes: Sequence[int] = (),
    recipe: str | Path | None = None,
    minutes: float | None = None,
    latencies: str | Path | None = None,
    target: str = "onnx",
) -> Sweep:
    """Tries each backbone at each size, and plots accuracy against latency in `reports/`."""
    found = run_sweep(project, backbones, sizes, recipe, minutes, latencies, target)
    sweep_plot(found).write(project.folder / "reports" / "sweep")
    return found
