"""Commands that train, judge and use models."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import workbench
from workbench.cli.output import Report, project
from workbench.reports.wording import outlook
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import percent

Minutes = Annotated[float | None, Option(min=0.01, help="Time budget.")]
Backbone = Annotated[str | None, Option(help="Any timm model name.")]
FromScratch = Annotated[bool, Option("--from-scratch", help="Start from random weights.")]
ModelNumber = Annotated[int | None, Option("--model", help="A model other than the one in use.")]
Laptop = Annotated[
    bool | None,
    Option("--laptop/--full", help="Scale a recipe down, or not. By default: only without a GPU."),
]
Photos = Annotated[list[Path], Argument(help="Photos, or folders of them.")]
Out = Annotated[Path, Option(help="The CSV file to write.")]


def pretrain(
    minutes: Minutes = None,
    backbone: Backbone = None,
    extra: Annotated[list[Path] | None, Option(help="Repeatable: more photo folders.")] = None,
    start_from: Annotated[
        Path | None, Option(help="Continue from this project's newest backbone.")
    ] = None,
    from_scratch: FromScratch = False,
) -> Report:
    """Learn from the unlabelled photos with SwAV. The result is used only if it helps.

    Example: workbench pretrain --minutes 20 --extra ~/last-season
    """
    done = workbench.pretrain(project(), minutes, backbone, extra or [], start_from, from_scratch)
    if done is None:
        return Report(None, [])
    summary = f"SwAV ran {done.steps} steps on {done.photos} photos; its loss is {done.loss:.2f}."
    return Report(done, [summary, done.backbone.verdict])


def backbones(
    number: Annotated[int | None, Argument(help="A backbone to force on or off.")] = None,
    use: Annotated[Literal["join", "replace", "off"] | None, Option(help="How to use it.")] = None,
    take_from: Annotated[
        Path | None, Option(help="Copy this project's newest backbone as a candidate.")
    ] = None,
) -> Report:
    """List pretrained backbones and their comparisons; force or undo a switch.

    Example: workbench backbones 1 --use off
    """
    if (number is None) != (use is None):
        raise WorkbenchError("Give both a number and --use, as in `backbones 1 --use join`.")
    if take_from:
        workbench.adopt_backbone(project(), take_from)
    if number is not None and use:
        workbench.use_backbone(project(), number, use)
    found = workbench.list_backbones(project())
    lines = [
        f"{b.id}  {b.name}  {b.use}{' (forced)' if b.forced else ''}  {b.verdict}" for b in found
    ]
    return Report({"backbones": found}, lines or ["There are none; `pretrain` makes one."])


def train(
    finetune: Annotated[bool, Option("--finetune", help="Also fine-tune a network.")] = False,
    small: Annotated[bool, Option("--small", help="Distil the model into a small one.")] = False,
    quick: Annotated[bool, Option("--quick", help="Leave out any fine-tuned network.")] = False,
    recipe: Annotated[str | None, Option(help="A ready recipe's name, or a recipe file.")] = None,
    laptop: Laptop = None,
    minutes: Minutes = None,
    backbone: Backbone = None,
    size: Annotated[int | None, Option(min=32, help="The network's input size.")] = None,
    members: Annotated[int, Option(min=1, max=5, help="Networks in the ensemble.")] = 1,
    from_scratch: FromScratch = False,
) -> Report:
    """Fit a model on today's labels. `predict` and `export` then use it.

    Example: workbench train --finetune --minutes 20
    """
    if finetune + small + quick + bool(recipe) > 1:
        raise WorkbenchError("Choose one of --finetune, --small, --quick and --recipe.")
    if recipe and (backbone or size or members > 1 or from_scratch):
        raise WorkbenchError(
            "A recipe has its own networks. `workbench recipes` copies it to edit."
        )
    if laptop is not None and not recipe:
        raise WorkbenchError("--laptop and --full are for a --recipe.")
    if not finetune and (members > 1 or from_scratch or (not small and (backbone or size))):
        raise WorkbenchError("These options are for a network. Add --finetune.")
    if recipe:
        model = workbench.train_recipe(project(), recipe, minutes, laptop)
    elif finetune:
        model = workbench.finetune(project(), minutes, backbone, size, members, from_scratch)
    elif small:
        model = workbench.distil(project(), minutes, backbone, size)
    else:
        model = workbench.train(project(), quick_only=quick)
    if model is None:
        return Report(None, [])
    summary = f"Model {model.id} ({model.kind}) is in use, fitted on {model.labels} labels."
    return Report(model, [summary, model.verdict, outlook(model.forecast)], "workbench evaluate")


def recipes(
    name: Annotated[str | None, Argument(help="A recipe to print or copy.")] = None,
    out: Annotated[Path | None, Option(help="Copy it to this file, to edit.")] = None,
) -> Report:
    """List the published methods that `train --recipe` runs; print or copy one.

    Example: workbench recipes thrips --out my-thrips.toml
    """
    if name and out:
        step = f"workbench train --recipe {shlex.quote(str(out))}"
        return Report({"file": str(workbench.copy_recipe(name, out))}, [f"Wrote {out}."], step)
    if out:
        raise WorkbenchError("Name the recipe to copy, as in `recipes thrips --out FILE`.")
    found = workbench.list_recipes()
    lines = [f"{key:16} {about}" for key, about in found.items()]
    if name:
        from workbench.training.recipe import recipe_file

        lines = [recipe_file(name).read_text("utf-8")]
    return Report({"recipes": found}, lines, f"workbench train --recipe {name or 'NAME'}")


def models(
    use: Annotated[int | None, Option(help="Put this model into use: a rollback.")] = None,
    pin: Annotated[bool, Option("--pin", help="Unattended passes then keep that model.")] = False,
    miss_cost: Annotated[
        float | None, Option(help="Errors that a missed infestation is worth.")
    ] = None,
) -> Report:
    """List the models, go back to one, or set their decision rule.

    Example: workbench models --use 3
    """
    if pin and use is None:
        raise WorkbenchError("Name the model to pin, as in `models --use 3 --pin`.")
    if use is not None:
        workbench.use_model(project(), use, pin)
    if miss_cost is not None:
        workbench.set_miss_cost(project(), miss_cost)
    found = workbench.versions(project())
    lines = [
        f"{'*' if v.current else ' '}{v.id:4}  {v.at[:16]}  {v.kind:10} {v.labels:5} labels  "
        + ("Pinned. " if v.pinned else "")
        + v.verdict
        for v in found
    ]
    if use is not None and not pin:
        lines.append("A pass may replace it once there are new labels. Add --pin to keep it.")
    return Report(
        {"models": found}, lines or ["There are none yet."], "workbench run" if use else None
    )


def evaluate(model: ModelNumber = None) -> Report:
    """Score the model on the audit photos, with 95% intervals.

    Example: workbench evaluate
    """
    done = workbench.evaluate(project(), model)
    found = {f"Found, of {c.photos} graded {c.name}": c.sensitivity for c in done.classes}
    figures = done.figures | {name: percent(share) for name, share in found.items() if share}
    lines = [f"  {name:32} {text}" for name, text in figures.items()]
    return Report(done, [done.note or f"Model {done.model.id}. {done.about}", *lines])


COMMANDS = [pretrain, backbones, train, recipes, models, evaluate]
