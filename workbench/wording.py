"""Figures in words, the same in the command line, the dashboard and model cards."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from active_learning.metrics import Estimate
    from workbench.project.scales import Scale
    from workbench.training.evaluation import Evaluation


def percent(estimate: "Estimate") -> str:
    return f"{estimate.value:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"


def decimal(estimate: "Estimate") -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"


def points(change: "Estimate") -> str:
    return f"{100 * change.value:+.1f} ({100 * change.low:+.1f} to {100 * change.high:+.1f})"


def missed_name(scale: "Scale") -> str:
    return "Infested plants called healthy" if scale.healthy else "Plants graded too low"


def named_figures(scored: "Evaluation", scale: "Scale") -> dict[str, "Estimate"]:
    figures = {
        "Accuracy": scored.accuracy,
        "Macro-F1": scored.macro_f1,
        "Macro recall": scored.macro_recall,
        "Weighted kappa" if scale.ordered else "Kappa": scored.kappa,
        missed_name(scale): scored.missed,
    }
    return {name: figure for name, figure in figures.items() if figure}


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
