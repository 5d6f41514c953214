"""The errors that users are meant to see."""

from collections.abc import Sequence


class WorkbenchError(Exception):
    """Its message names the cause and the fix."""


class Busy(WorkbenchError):
    """Another process is doing the same work."""


def listed(problems: Sequence[str], limit: int | None = 10) -> str:
    """The first few problems, one to a line."""
    shown = list(problems[:limit])
    if len(shown) < len(problems):
        shown.append(f"and {len(problems) - len(shown)} more")
    return "".join(f"\n  {line}" for line in shown)
