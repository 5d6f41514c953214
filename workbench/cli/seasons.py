"""`init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import workbench
from workbench.cli.output import Report, options

SCALES = (
    "tea-red-spider-mite, strawberry-chilli-thrips, strawberry-pests, percent, count or "
    "horsfall-barratt."
)
Classes = Annotated[str | None, Option(help="Your own classes, in rising severity: a,b,c.")]
Unordered = Annotated[bool, Option("--unordered", help="The classes have no order.")]


def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    scale: Annotated[str | None, Option(help=f"A ready scale: {SCALES}")] = None,
    classes: Classes = None,
    unordered: Unordered = False,
    healthy: Annotated[str | None, Option(help="The class that means no infestation.")] = None,
    audit: Annotated[float, Option(help="Share held out to measure accuracy.")] = 0.2,
    seed: Annotated[int, Option(help="Fixes every random draw.")] = 0,
    size: Annotated[int | None, Option(help="Photos are seen at about SIZE x SIZE.")] = None,
) -> Report:
    """Start a project.

    Example: workbench init season --scale tea-red-spider-mite
    """
    options.folder /= folder
    names = classes.split(",") if classes is not None else None
    made = workbench.init(options.folder, scale, names, not unordered, healthy, audit, seed, size)
    result = {"folder": str(made.folder), "classes": made.scale.classes}
    return Report(result, [f"Started {made.folder} with {', '.join(made.scale.classes)}."])


COMMANDS = [init]
