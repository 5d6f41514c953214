"""Sentences that the command line and the dashboard share."""

from collections.abc import Mapping
from typing import Any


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
