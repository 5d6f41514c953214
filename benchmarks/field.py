"""Grades spent against accuracy on the frozen test photos, beside the tuned peer."""

import matplotlib.pyplot as plt
import numpy as np

from active_learning.simulation import Curve
from benchmarks.data import BY_KAPPA, HERE, TASKS, task
from benchmarks.report import share, table
from benchmarks.runs import runs
from workbench.support.formatting import points

SEEDS = 10
STRATEGIES = ["random", "margin", "BADGE", "TypiClust", "BAIT", "UHerding"]
SHOWN = [40, 100, 300]
TITLES = {
    "aphids": "Aphids on leaves",
    "lesions": "Lesions on many crops",
    "soybean": "Soybean wilting, unseen dates",
    "coffee": "Coffee leaves on white",
    "strawberry-levels": "Strawberry disease level",
    "weeds": "Weed species",
}


def curve(name: str, variant: str = "default") -> Curve:
    return runs(task(name), variant, SEEDS).curve


def best_peers(name: str) -> list[str]:
    """At each budget, chosen on the test photos, which favours the peer."""
    means = [curve(name, f"peer: {peer}").mean(task(name).metric) for peer in STRATEGIES]
    return [STRATEGIES[best] for best in np.argmax(means, axis=0)]


def best_peer_curve(name: str) -> Curve:
    ours, peers = curve(name), best_peers(name)
    best = [curve(name, f"peer: {peer}").predicted[:, at] for at, peer in enumerate(peers)]
    return Curve(ours.budgets, np.stack(best, axis=1), ours.truth, ours.groups, ours.classes)


def against_the_peer() -> None:
    scores, savings = [], []
    for name in TASKS:
        metric, ours, theirs = task(name).metric, curve(name), best_peer_curve(name)
        gains, budgets = ours.gains_over(theirs, metric), list(ours.budgets)
        own, peer, peers = ours.scores(metric), theirs.mean(metric), best_peers(name)
        for at in sorted({budgets.index(min(budget, budgets[-1])) for budget in SHOWN}):
            row = [share(own[at]), f"{100 * peer[at]:.1f}, {peers[at]}", points(gains[at])]
            scores.append([name, budgets[at], *row])
        worst = min(range(len(gains)), key=lambda at: gains[at].high)
        needed = ours.labels_to_reach(float(peer[-1]), metric)
        matched = f"{needed} or fewer" if needed == budgets[0] else needed or "not reached"
        savings.append([name, budgets[-1], matched, f"{points(gains[worst])} at {budgets[worst]}"])
    table("Scores", ["Set", "Grades", "Ours", "Best peer", "Lead"], scores)
    table("Savings", ["Set", "The peer's grades", "Ours to match", "Least lead"], savings)


def confidence_and_forecasts() -> None:
    rows = []
    for name in TASKS:
        found = runs(task(name), "default", SEEDS)
        budgets, extras, held = list(found.curve.budgets), found.extras, []
        for at, budget in enumerate(budgets):
            if budget + 100 in budgets:
                gain = (
                    extras["accuracy"][:, budgets.index(budget + 100)] - extras["accuracy"][:, at]
                )
                held += list(
                    (extras["forecast_low"][:, at] <= gain)
                    & (gain <= extras["forecast_high"][:, at])
                )
        at_100 = budgets.index(100)
        over, marks = (extras[key][:, at_100].mean() for key in ("overconfidence", "marks"))
        rows.append([name, f"{marks:.0f}", f"{100 * over:+.1f}", f"{sum(held)} of {len(held)}"])
    header = ["Set", "Marks at 100", "Confidence less accuracy at 100", "Forecast's range held"]
    table("On picked labels", header, rows)


def plot() -> None:
    figure, axes = plt.subplots(2, 3, figsize=(11, 6), layout="constrained")
    for name, axis in zip(TASKS, axes.ravel(), strict=True):
        for one, title, colour in (
            (curve(name), "Severity Workbench", "#0b7a55"),
            (best_peer_curve(name), "Best peer at each budget", "#d55e00"),
        ):
            scores = one.scores(task(name).metric)
            value, low, high = np.array([[s.value, s.low, s.high] for s in scores]).T
            axis.plot(one.budgets, value, color=colour, label=title, marker=".")
            axis.fill_between(one.budgets, low, high, color=colour, alpha=0.13, linewidth=0)
        axis.set(title=TITLES[name], ylabel="Weighted kappa" if name in BY_KAPPA else "Macro-F1")
        axis.spines[["top", "right"]].set_visible(False)
    axes[0, 0].legend(loc="lower right", frameon=False)
    figure.supxlabel("Grades spent; a mark costs a third of one. Bands are 95% intervals.", size=10)
    figure.savefig(HERE.parent / "docs" / "budget.png", dpi=110)


def main() -> None:
    against_the_peer()
    confidence_and_forecasts()
    plot()
