"""`report`: one HTML file that needs nothing else, for a paper or a funder."""

import base64
import html
from importlib.metadata import version
from pathlib import Path

import vl_convert

from workbench.analysis.status import status as project_status
from workbench.features.embedding import Embedder
from workbench.features.spec import stock_encoder
from workbench.models.model import load_model
from workbench.reports import budget, model, records, severity, studies
from workbench.reports.figures import Figure
from workbench.store.answers import Labels
from workbench.store.photos import all_photos
from workbench.store.project import Project
from workbench.store.versions import miss_cost
from workbench.support.files import now, write_whole
from workbench.training.recipe import Recipe

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 52em; margin: 2em auto; padding: 0 1em }
h2 { border-bottom: 1px solid #ccc; margin-top: 2em }
img { max-width: 100% }
table { border-collapse: collapse }
td, th { padding: .2em .8em; text-align: left; border-bottom: 1px solid #eee }
section { break-inside: avoid }
section p { color: #555; font-size: .92em }
"""


def report(project: Project, out: str | Path | None = None) -> Path:
    Embedder(project, stock_encoder(project)).fill(all_photos(project))  # For the dashboard's map.
    sections = {
        "Budget": budget.figures(project),
        "The model": model.figures(project),
        "Severity": severity.figures(project),
        "Studies": studies.figures(project),
        "Raters": records.raters(project),
        "History": records.models(project),
    }
    title = html.escape(f"Pest severity: {project.folder.name}")
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>',
        f"<style>{STYLE}</style><h1>{title}</h1>",
        f"<p>Made on {now()[:10]} with Severity Workbench {version('severity-workbench')}.</p>",
        "<h2>Methods</h2>",
        *(f"<p>{html.escape(paragraph)}</p>" for paragraph in _methods(project)),
    ]
    for heading, figures in sections.items():
        parts += [f"<h2>{heading}</h2>", *map(_as_html, figures)] if figures else []
    path = Path(out) if out else project.folder / "reports" / "report.html"
    write_whole(path, "\n".join(parts).encode())
    return path


def _as_html(figure: Figure) -> str:
    body = link = ""
    if figure.table is not None:
        data = _data_uri("text/csv", figure.as_csv())
        link = f' <a download="{figure.title}.csv" href="{data}">CSV</a>'
        body = figure.table.to_html(index=False, border=0)
    if figure.chart is not None:
        drawing = vl_convert.vegalite_to_svg(
            figure.chart.properties(width=560).to_json(), allowed_base_urls=[]
        )
        body = f'<img alt="{figure.title}" src="{_data_uri("image/svg+xml", drawing.encode())}">'
    caption = html.escape(figure.caption.replace("`", ""))
    return f"<section><h3>{figure.title}</h3>{body}<p>{caption}{link}</p></section>"


def _data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _methods(project: Project) -> list[str]:
    status, scale, photos = project_status(project), project.scale, all_photos(project)
    unnamed = sum(photo.plant is None for photo in photos)
    paragraphs = [
        *["This is a demonstration: known labels stood in for the expert."]
        * bool(project.recall("demo")),
        f"The project has {status.photos} photos in {status.groups} groups; a group is a plant, a "
        f"burst or a set of near-duplicates. {status.labelled} photos have a label, from "
        f"{status.spent} grades and {budget.expert_hours(Labels(project)):.1f} recorded hours. The "
        f"classes are{', in rising severity,' * scale.ordered} {', '.join(scale.classes)}."
        + f" {unnamed} photos have no plant id, so repeat shots of a plant may flatter the figures."
        * bool(unnamed),
        f"Groups were held out at random with probability {project.settings.audit:g} (seed "
        f"{project.settings.seed}). They took no part in training or in any choice of model. "
        "Accuracy comes from held-out photos that were drawn at random and graded without sight of "
        "the model, or from all of them where the whole set was labelled. Intervals are 95%, from "
        "a Bayesian bootstrap of groups that allows for one further group at each end.",
    ]
    if status.model:
        encoder, query = load_model(project).encoder, "SELECT recipe FROM models WHERE id = ?"
        (recipe,) = project.db.execute(query, [status.model.id]).fetchone()
        method = "It has a calibrated linear head, whose rule maximises the expected macro-F1."
        if recipe:
            settings = Recipe.model_validate_json(recipe).model_dump_json(exclude_none=True)
            method = f"Its recipe was {settings}."
        backbones = ", ".join(dict.fromkeys(branch.name for branch in encoder.branches))
        paragraphs.append(
            f"Model {status.model.id} ({status.model.kind}) was fitted on {status.model.labels} "
            f"labels, with {backbones} features at {encoder.width} x {encoder.height} pixels. "
            f"Preprocessing: {', '.join(encoder.steps) or 'none'}. {method} A missed infestation "
            f"counts as {miss_cost(project):g} times an ordinary error."
        )
    return paragraphs
