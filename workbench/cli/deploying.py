"""Commands that put a model to use."""

from pathlib import Path
from typing import Annotated

from typer import Option

import workbench
from workbench.cli.modelling import ModelNumber, Out, Photos
from workbench.cli.output import Force, Report, project, reasons
from workbench.support.formatting import counted

EXPORT = "workbench export --target onnx --out DIR"


def predict(paths: Photos, out: Out, model: ModelNumber = None, force: Force = False) -> Report:
    """Grade photos, whether or not they were added.

    Example: workbench predict ~/new-photos --out grades.csv
    """
    done = workbench.predict(project(), paths, out, model, force)
    refused = sum(done.refused.values())
    lines = [f"Graded {counted(done.photos - refused, 'photo')} into {out}."]
    if refused:
        counts = ", ".join(f"{count} {reason}" for reason, count in done.refused.items())
        lines.append(f"Cannot grade {counted(refused, 'photo')}: {counts}.")
    if done.unfamiliar:
        lines.append(
            f"Flagged {counted(done.unfamiliar, 'graded photo')} as unlike the labelled ones."
        )
    lines += [reasons("Not read", done.unreadable), *done.notes]
    return Report(done, lines, EXPORT)


def export(
    target: Annotated[str, Option(help="onnx, jetson-orin or jetson-tx2.")] = "onnx",
    out: Annotated[Path | None, Option(help="The bundle's folder; by default in exports/.")] = None,
    heat_maps: Annotated[bool, Option("--heat-maps", help="Add a heat-map output.")] = False,
    engine: Annotated[bool, Option("--engine", help="Insist on a TensorRT engine.")] = False,
    model: ModelNumber = None,
    force: Force = False,
) -> Report:
    """Write a bundle that grades photos without the workbench.

    Example: workbench export --target jetson-orin --out bundle
    """
    done = workbench.export(project(), target, out, heat_maps, engine, model, force)
    lines = [f"Wrote model {done.model} to {done.folder}, in {', '.join(done.precisions)}."]
    script = "predict.py PATH --out grades.csv" if target == "onnx" else "build_engine.py"
    where = "in that folder" if target == "onnx" else "copy the folder to the Jetson, and there"
    return Report(done, lines + done.notes, f"{where} run python3 {script}")


def detect(paths: Photos, out: Out, force: Force = False) -> Report:
    """Write the detector's boxes for any photos, or "nothing here".

    Example: workbench detect ~/traps --out boxes.csv
    """
    done = workbench.detect(project(), paths, out, force)
    return Report(
        done,
        [
            f"Searched {counted(done.photos, 'photo')} into {out}.",
            reasons("Not read", done.unreadable),
        ],
    )


def damage(paths: Photos, out: Out, force: Force = False) -> Report:
    """Measure the damaged share of leaves on a plain background. Needs no project.

    Example: workbench damage ~/leaves --out damage.csv
    """
    done = workbench.damage(paths, out, force)
    lines = [
        f"Measured {counted(done.photos, 'photo')} into {out}.",
        reasons("Not read", done.unreadable),
    ]
    return Report(done, lines, "check a few of them by eye")


COMMANDS = [predict, export, detect, damage]
