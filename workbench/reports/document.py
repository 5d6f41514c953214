"""`report`: one HTML file that needs nothing else, for a paper or a funder."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from workbench.features.embedding import Embedder
from workbench.features.spec import stock_encoder
from workbench.reports import (
    budget,
    conditions,
    galleries,
    history,
    model,
    records,
    severity,
    studies,
)
from workbench.reports.figures import Figure
from workbench.reports.markup import render
from workbench.reports.methods import methods
from workbench.store.outputs import check_output, output_file
from workbench.store.photos import all_photos
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError
from workbench.support.files import now

SUFFIXES = (".html", ".htm")
SAMPLED = (
    "Training labels, taken at random from each class that the model names when their group is "
    "held out. Picked photos are harder than the rest. "
)


@dataclass(frozen=True)
class Section:
    title: str
    figures: list[Figure]
    cards: list[galleries.Card] = field(default_factory=list)
    caption: str = ""


def report(project: Project, out: str | Path | None = None, force: bool = False) -> Path:
    """Without `force`, it replaces no file but its own earlier, unedited report."""
    path = Path(out) if out else project.folder / "reports" / "report.html"
    if path.suffix.lower() == ".pdf":
        raise WorkbenchError(
            f"`report` writes HTML; got {path}. For a PDF, print the report from a browser."
        )
    check_output(project, path, "report", force, SUFFIXES)
    Embedder(project, stock_encoder(project)).fill(all_photos(project))  # For the dashboard's map.
    heat_maps = galleries.heat_map_sample(project)
    sections = [
        _section("The model", [*model.figures(project), *conditions.figures(project)]),
        _section("Budget", budget.figures(project)),
        _section("Severity", severity.figures(project)),
        Section("Heat maps", [], heat_maps, SAMPLED + galleries.HEAT_CAPTION),
        _section("Studies", studies.figures(project)),
        _section("Raters", records.raters(project)),
        _section("History", [history.models(project)]),
    ]
    page = render(
        "report.html",
        name=project.folder.name,
        day=now()[:10],
        version=version("severity-workbench"),
        methods=methods(project),
        sections=[section for section in sections if section.figures or section.cards],
    )
    with output_file(project, path, "report", force, SUFFIXES) as file:
        file.write(page.encode(errors="replace"))
    return path


def _section(title: str, figures: list[Figure]) -> Section:
    """Without the figures that hold only a hint for the operator."""
    return Section(title, [one for one in figures if one.caption or one.table is not None])
