"""Figures in words, the same in the command line, the dashboard and model cards."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from active_learning.metrics import Estimate


def percent(estimate: "Estimate") -> str:
    return f"{estimate.value:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"


def points(change: "Estimate") -> str:
    return f"{100 * change.value:+.1f} ({100 * change.low:+.1f} to {100 * change.high:+.1f})"


def missed_name(has_healthy_class: bool) -> str:
    return "Infested plants called healthy" if has_healthy_class else "Plants graded too low"


def outlook(forecast: Mapping[str, Any] | None) -> str:
    if not forecast:
        return ""
    if not forecast["more"]:
        return "Every photo that may train has a label. Add photos to go further."
    value, low, high = (100 * forecast["gain"][end] for end in ("value", "low", "high"))
    advice = " That is little: consider stopping." if forecast["stop"] else ""
    return (
        f"{forecast['more']} more training labels should add about {value:.1f} points of accuracy "
        f"({low:+.1f} to {high:+.1f}).{advice}"
    )
