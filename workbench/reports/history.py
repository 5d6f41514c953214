"""The project's history: its models, their bundles and the unattended passes."""

import json
from dataclasses import replace
from pathlib import Path

from exporters.runtime.bundle import MANIFEST
from exporters.runtime.switching import is_current
from exporters.targets import TARGETS
from workbench.analysis.evaluation import budget_curve
from workbench.reports.figures import Figure, listing
from workbench.store.bundles import recorded_bundles
from workbench.store.passes import passes
from workbench.store.project import Project
from workbench.store.versions import Version, miss_cost, versions
from workbench.support.formatting import percent

RECENT_PASSES = 200
BUNDLE_COLUMNS = ("Model", "State", "For")
IN_USE = "the model in use"


def models(project: Project) -> Figure:
    scores = {one.model.id: one for one in budget_curve(project)}

    def accuracy(model: Version) -> str:
        if not (scored := scores.get(model.id)):
            return "not scored"
        return f"{percent(scored.accuracy)}, {scored.basis}" if scored.accuracy else "no figure"

    rows = (
        {
            "Model": model.id,
            "In use": "pinned" if model.pinned else "yes" if model.current else "",
            "Accuracy": accuracy(model),
            "Labels": model.labels,
            "Kind": model.kind,
            "Trained": _time(model.at),
            "Verdict": model.verdict,
        }
        for model in reversed(versions(project))
    )
    caption = (
        "Accuracy is as of today, with its 95% interval and what it rests on. Choosing a model by "
        "its audit accuracy would flatter that figure; verdicts rest on training labels alone."
    )
    figure = listing("Models", caption, rows)
    unscored: dict[str, list[str]] = {}
    for number, scored in scores.items():
        if not scored.accuracy:
            unscored.setdefault(scored.note, []).append(str(number))
    reasons = [f"No figure for {', '.join(numbers)}: {why}" for why, numbers in unscored.items()]
    return replace(figure, hint=" ".join(reasons)) if reasons else figure


def bundles(project: Project) -> Figure:
    current = project.folder / "exports" / "current"
    folders = [*sorted(project.folder.glob("exports/model-*/")), *recorded_bundles(project)]
    # For a Jetson, passes deliver a small model in place of the one in use.
    follows_use = not TARGETS[project.settings.jobs.target].is_jetson
    rows, hint = [], ""
    for folder in dict.fromkeys(folders):
        row = _bundle(project, folder)
        if is_current(str(current), str(folder)):
            row["Bundle"] += " (also exports/current)"
            if follows_use and row["State"] != IN_USE:
                hint = "exports/current is not the model in use. `workbench export` switches it."
        rows.append(row)
    first = "`workbench export` makes one." if project.recall("model") else ""
    figure = listing("Bundles", "Those in exports/, and those written elsewhere.", rows, first)
    return replace(figure, hint=hint) if hint else figure


def _bundle(project: Project, folder: Path) -> dict[str, str]:
    row = {"Bundle": project.stored_path(folder)} | dict.fromkeys(BUNDLE_COLUMNS, "")
    if not folder.is_dir():
        return row | {"State": "moved, deleted, or on a drive that is not connected"}
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        number, cost = manifest["model"]["id"], manifest.get("miss_cost", 1)
        trained, target = manifest["model"]["at"], manifest["target"]
        row |= {"Model": str(number), "For": f"{target}: {', '.join(manifest['graphs'])}"}
    except OSError, ValueError, LookupError, TypeError:
        return row | {"State": f"damaged: its {MANIFEST} cannot be read"}
    model = next((one for one in versions(project) if (one.id, one.at) == (number, trained)), None)
    if not model:
        return row | {"State": "from another project"}
    row["Model"] += f" ({model.kind})"
    if not model.current:
        return row | {"State": "not the model in use"}
    if cost != miss_cost(project):
        return row | {"State": f"the model in use, but with a miss costing {cost}"}
    return row | {"State": IN_USE}


def unattended_passes(project: Project) -> Figure:
    rows = (
        {
            "Started": _time(one.at),
            "Times": one.count,
            "Done": " ".join(one.done) or "Nothing had changed.",
            "Failed": " ".join(one.failed),
        }
        for one in reversed(passes(project)[-RECENT_PASSES:])
    )
    return listing("Unattended passes", "Newest first.", rows, "`workbench up` schedules them.")


def _time(stamp: str) -> str:
    return stamp[:16].replace("T", " ") + " UTC"
