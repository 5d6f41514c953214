"""Commands that choose photos."""

from typing import Annotated

from typer import Option

import workbench
from workbench.cli.output import Report, project
from workbench.support.errors import WorkbenchError

STRATEGIES = "default, default+maps, random, margin, entropy, disagreement or coverage."
BY = "Draw random checks for `summary` by these columns, such as treatment,date."


def pick(
    count: Annotated[int, Option("-n", help="How many photos.")] = 20,
    strategy: Annotated[str, Option(help=STRATEGIES)] = "default",
    by: Annotated[str | None, Option(metavar="COLUMNS", help=BY)] = None,
    scout: Annotated[bool, Option("--scout", help="Checks for undecided blocks.")] = False,
) -> Report:
    """Reserve the next photos to grade. Needs no server.

    Example: workbench pick -n 20
    """
    if [by is not None, scout, strategy != "default"].count(True) > 1:
        raise WorkbenchError("Give only one of --by, --scout and --strategy.")
    if by is not None:
        batch = workbench.pick_checks(project(), count, by)
    elif scout:
        batch = workbench.pick_scouting_checks(project(), count)
    else:
        batch = workbench.pick(project(), count, strategy)
    lines = [f"{photo.path}: {photo.reason}" for photo in batch.photos]
    short = " No others are left to offer." if len(lines) < count else ""
    return Report(batch, [*lines, f"Reserved {len(lines)} photos.{short}"])


COMMANDS = [pick]
