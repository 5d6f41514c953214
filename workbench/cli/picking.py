"""Commands that choose photos."""

from typing import Annotated

from typer import Option

import workbench
from workbench.cli.output import Report, project

STRATEGIES = "default, default+maps, random, margin, entropy, disagreement or coverage."


def pick(
    count: Annotated[int, Option("-n", help="How many photos.")] = 20,
    strategy: Annotated[str, Option(help=STRATEGIES)] = "default",
) -> Report:
    """Reserve the next photos to grade. Needs no server.

    Example: workbench pick -n 20
    """
    batch = workbench.pick(project(), count, strategy)
    lines = [f"{photo.path}: {photo.reason}" for photo in batch.photos]
    short = " No others are left to offer." if len(lines) < count else ""
    return Report(batch, [*lines, f"Reserved {len(lines)} photos.{short}"])


COMMANDS = [pick]
