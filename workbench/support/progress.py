"""Progress on standard error, so that standard output holds results alone."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def bar(what: str, total: float, unit: str = "photo", items: Any = None) -> Any:
    """Appears only when the work takes a while, and writes seldom to a log."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(items, what, total, unit=unit, delay=2, mininterval=interval, maxinterval=60)


def track[Item](
    items: Iterable[Item], what: str, total: int, unit: str = "photo"
) -> Iterable[Item]:
    tracked: Iterable[Item] = bar(what, total, unit, items)
    return tracked


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
