"""`init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import workbench
from workbench.cli.output import Report, options
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted

SCALES = (
    "tea-red-spider-mite, strawberry-chilli-thrips, strawberry-pests, percent, count or "
    "horsfall-barratt."
)
FROM = "Start with the labels, marks, model and settings of an earlier project."
UNSET = (None, None, False, None, 0.2, 0, None)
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
    earlier: Annotated[Path | None, Option("--from", metavar="PROJECT", help=FROM)] = None,
) -> Report:
    """Start a project.

    Example: workbench init season --scale tea-red-spider-mite
    """
    options.folder /= folder
    if earlier is not None:
        if (scale, classes, unordered, healthy, audit, seed, size) != UNSET:
            raise WorkbenchError(
                "--from takes the scale and the settings from that project, so give no other "
                "option. Edit the new workbench.toml afterwards."
            )
        return _from(earlier)
    names = classes.split(",") if classes is not None else None
    made = workbench.init(options.folder, scale, names, not unordered, healthy, audit, seed, size)
    result = {"folder": str(made.folder), "classes": made.scale.classes}
    return Report(result, [f"Started {made.folder} with {', '.join(made.scale.classes)}."])


def _from(earlier: Path) -> Report:
    from workbench.commands.seasons import init_from

    made = init_from(options.folder, earlier)
    model = "" if made.model is None else ", and the model"
    taken = f"{counted(made.labels, 'label')}, marks on {counted(made.marked, 'photo')}{model}"
    return Report(
        made, [f"Started {made.folder} with {taken}.", *made.notes], "workbench add FOLDER"
    )


COMMANDS = [init]
