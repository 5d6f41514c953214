"""The errors that users are meant to see."""

from collections.abc import Sequence


class WorkbenchError(Exception):
    """Its message names the cause and the fix."""


class Busy(WorkbenchError):
    """Another process is doing the same work."""


def listed(problems: Sequence[str], limit: int | None = 10) -> str:
    """The first few problems, one to a line."""
    shown = problems[:limit]
    more = [f"and {len(problems) - len(shown)} more"] * (len(shown) < len(problems))
    return "".join(f"\n  {line}" for line in [*shown, *more])
