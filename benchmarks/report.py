"""Figures as Markdown tables."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.stats import t

from active_learning.metrics import Estimate


def table(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n")
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), flush=True)


def share(estimate: Estimate) -> str:
    return f"{100 * estimate.value:.1f} ({100 * estimate.low:.1f} to {100 * estimate.high:.1f})"


def over_seeds(values: Iterable[float]) -> Estimate:
    """The mean, with Student's interval."""
    found = np.array(list(values))
    half = t.ppf(0.975, len(found) - 1) * found.std(ddof=1) / np.sqrt(len(found))
    return Estimate(found.mean(), found.mean() - half, found.mean() + half)
