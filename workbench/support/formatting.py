"""Figures in words, the same in the command line, the dashboard and model cards."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from active_learning.metrics import Estimate


def percent(estimate: Estimate) -> str:
    return f"{estimate.value:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"


def decimal(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"


def points(change: Estimate) -> str:
    return f"{100 * change.value:+.1f} ({100 * change.low:+.1f} to {100 * change.high:+.1f})"


def counted(count: int, noun: str) -> str:
    """Such as "1 photo" and "1,200 photos"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
