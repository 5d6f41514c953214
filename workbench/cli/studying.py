"""Commands that compare and explain models, and that find things in photos."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import workbench
from workbench.cli.modelling import Laptop, Minutes, ModelNumber
from workbench.cli.output import Force, Report, project, reasons
from workbench.cli.picking import STRATEGIES
from workbench.support.formatting import counted, percent, points

Method = Annotated[str, Argument(help="A model's number, a recipe's name or a recipe file.")]


def simulate(
    strategy: Annotated[list[str] | None, Option(help=f"Repeatable: {STRATEGIES}")] = None,
    budget: Annotated[int, Option(help="Labels to spend.")] = 300,
    batch: Annotated[int, Option(help="Photos per round.")] = 20,
    seeds: Annotated[int, Option(help="Repeats, each on its own split.")] = 5,
    target: Annotated[float | None, Option(min=0, max=1, help="Macro-F1 to reach.")] = None,
) -> Report:
    """Replay the loop on the labelled photos, beside random picking.

    Example: workbench simulate --strategy default --strategy margin --seeds 10
    """
    done = workbench.simulate(project(), strategy or ["default"], budget, batch, seeds, target)
    lines = [
        f"Macro-F1 over {counted(done.seeds, 'seed')}, on about {done.test_photos} test photos:"
    ]
    for one in done.strategies:
        needed = f"with {one.labels_to_target} labels" if one.labels_to_target else "at no budget"
        lines.append(f"{one.strategy} reaches {done.target:.1%} {needed}")
        for labels, f1, gain in zip(done.budgets, one.macro_f1, one.gain_over_random, strict=True):
            against = "" if one.strategy == "random" else f"  against random {points(gain)}"
            lines.append(f"  {labels:5}  {percent(f1)}{against}")
    lines.append("The curves are on the dashboard's Budget and Studies pages, and in the report.")
    return Report(done, lines, "workbench dashboard")


def compare(
    first: Method, second: Method, minutes: Minutes = None, laptop: Laptop = None
) -> Report:
    """Refit two methods on five grouped folds, and test the difference.

    Example: workbench compare default thrips --minutes 30
    """
    from workbench.reports import studies

    done = workbench.compare(project(), first, second, minutes, laptop)
    return Report(
        done, [figure.as_text() for figure in studies.comparison(done)], "workbench report"
    )


def sweep(
    backbone: Annotated[list[str] | None, Option(help="Repeatable: any timm model name.")] = None,
    size: Annotated[list[int] | None, Option(help="Repeatable: an input size.")] = None,
    recipe: Annotated[
        str | None, Option(help="Train each by this; by default, the quick head.")
    ] = None,
    minutes: Minutes = None,
    latencies: Annotated[Path | None, Option(help="From your device. Columns: model, ms.")] = None,
    target: Annotated[
        str, Option(help="For the bundles: onnx, jetson-orin or jetson-tx2.")
    ] = "onnx",
) -> Report:
    """Try backbones at several sizes: accuracy against latency. It resumes if stopped.

    Example: workbench sweep --backbone tf_efficientnetv2_b0 --size 256 --size 480
    """
    from workbench.reports import studies

    opened = project()
    done = workbench.sweep(opened, backbone or [], size or [], recipe, minutes, latencies, target)
    lines = [
        f"{one.model:4}  {one.backbone} at {one.size}: {percent(one.accuracy)}"
        + (f", {one.ms:.1f} ms" if one.ms else "")
        for one in done.trials
    ]
    lines += [reasons("Left out", done.failed), studies.decisions(done).as_text()]
    lines.append(f"The plot is {opened.folder / 'reports' / 'sweep.png'}.")
    if not done.on_device:
        lines.append(
            "Latencies are this computer's. For your device's, copy exports/sweep there, run each "
            "`benchmark.py PHOTOS --table ms.csv`, and then `sweep --latencies ms.csv` here."
        )
    return Report(done, lines, "workbench models --use N")


def explain(
    paths: Annotated[list[Path] | None, Argument(help="By default, the project's photos.")] = None,
    label: Annotated[str | None, Option("--class", help="By default, each photo's own.")] = None,
    masks: Annotated[Path | None, Option(help="0 background, 1 leaf, 2 lesion.")] = None,
    out: Annotated[Path | None, Option(help="By default, a folder in reports/.")] = None,
    model: ModelNumber = None,
    photos: Annotated[int, Option(min=1, help="Past this many, a random sample.")] = 5000,
    force: Force = False,
) -> Report:
    """Show where the model looks, and warn if it leans on background, date or site.

    Example: workbench explain --class severe --masks ~/masks
    """
    from workbench.reports import studies

    done = workbench.explain(project(), paths or [], label, masks, out, model, photos, force)
    lines = [
        studies.attention(done).as_text(),
        "" if paths else studies.checks(done).as_text(),
        *(note for note in done.notes if note != studies.BACKGROUND_UNCHECKED),
        *(f"Warning: {warning}" for warning in done.warnings),
    ]
    return Report(
        done, [*lines, f"Pictures and photos.csv are in {done.folder}."], "workbench report"
    )


def detector(
    boxes: Annotated[
        Path | None, Option(help="Label Studio or COCO JSON, or a YOLO folder.")
    ] = None,
    onnx: Annotated[Path | None, Option(help="A detector to take in place of training.")] = None,
    minutes: Minutes = None,
    size: Annotated[int | None, Option(min=64, max=2048, help="Its input size.")] = None,
) -> Report:
    """Train a small detector from boxes, or bring one as ONNX.

    Example: workbench detector --boxes boxes.json --minutes 10
    """
    done = workbench.set_detector(project(), boxes, onnx, minutes, size)
    if done is None:
        return Report(None, [])
    lines = [f"The detector is ready, with a threshold of {done.threshold:.2f}.", *done.notes]
    if done.map_50 and done.map_50_95:
        lines.append(
            f"On {done.scored_on} held-out photos, mAP@0.5 is {percent(done.map_50)} and "
            f"mAP@0.5:0.95 {percent(done.map_50_95)}. It found nothing on {done.missed} that "
            "have a box."
        )
    elif boxes:
        lines.append(f"Too few photos were held out for an mAP: {done.scored_on}.")
    lines.append('To grade its crops, set preprocess = ["detector"] in workbench.toml, and train.')
    return Report(done, lines, "workbench detect PATH --out boxes.csv")


COMMANDS = [simulate, compare, sweep, explain, detector]
