"""Labels against macro-F1 on the frozen test photos, beside scikit-activeml."""

import matplotlib.pyplot as plt
import numpy as np

from active_learning.metrics import accuracy, macro_f1
from active_learning.simulation import Curve
from benchmarks.data import HERE, TASKS, task
from benchmarks.peers import PEERS
from benchmarks.report import over_seeds, share, table
from benchmarks.runs import BATCH, runs
from workbench.support.formatting import points

SEEDS = 10
HEADLINE = ["coffee", "tea"]
AT_80, AT_140, AT_300 = (labels // BATCH - 1 for labels in (80, 140, 300))


def curve(name: str, variant: str) -> Curve:
    return runs(task(name), variant, SEEDS).curve


def best_peer(name: str) -> str:
    return max(PEERS, key=lambda peer: curve(name, f"theirs + {peer}").mean(macro_f1)[AT_300])


def against_the_peer() -> None:
    rows = []
    for name in HEADLINE:
        peer = best_peer(name)
        ours, theirs = curve(name, "default"), curve(name, f"theirs + {peer}")
        goal = theirs.scores(macro_f1)[AT_300]
        rows.append(
            [
                name,
                f"{peer}: {share(goal)}",
                f"{100 * theirs.mean(accuracy)[AT_300]:.1f}",
                share(ours.scores(macro_f1)[AT_80]),
                f"{100 * ours.mean(accuracy)[AT_80]:.1f}",
                ours.labels_to_reach(goal.value, macro_f1),
            ]
        )
    header = ["Set", "Best peer at 300", "Accuracy", "Ours at 80", "Accuracy", "Labels to match"]
    table("Against scikit-activeml on class tokens", header, rows)


def against_random() -> None:
    rows = []
    for name in TASKS:
        ours, random = curve(name, "default"), curve(name, "random")
        gains = ours.gains_over(random, macro_f1)
        worst = min(range(len(gains)), key=lambda step: gains[step].high)
        goal = random.mean(macro_f1)[AT_300]
        calibration = runs(task(name), "default", SEEDS).extras["calibration"][:, AT_300]
        rows.append(
            [
                name,
                share(ours.scores(macro_f1)[AT_300]),
                f"{100 * ours.mean(accuracy)[AT_300]:.1f}",
                f"{100 * goal:.1f}",
                ours.labels_to_reach(goal, macro_f1),
                f"{points(gains[worst])} at {ours.budgets[worst]}",
                f"{calibration.mean():.3f}",
            ]
        )
    header = ["Set", "Ours at 300", "Accuracy", "Random at 300", "Labels to match"]
    table("Against random picking", [*header, "Worst budget", "Calibration error"], rows)


def against_their_strategies() -> None:
    def lead(name: str, peer: str) -> str:
        return points(
            curve(name, "default").mean_gain_over(curve(name, f"ours + {peer}"), macro_f1)
        )

    rows = [[peer, *(lead(name, peer) for name in HEADLINE)] for peer in PEERS]
    table("Our lead on our own features and head, over all budgets", ["Strategy", *HEADLINE], rows)


def forecasts() -> None:
    rows, ahead = [], 100 // BATCH
    for name in TASKS:
        extras = runs(task(name), "default", SEEDS).extras
        gain = extras["accuracy"][:, ahead:] - extras["accuracy"][:, :-ahead]
        low, mid, high = (extras[f"forecast{end}"][:, :-ahead] for end in ("_low", "", "_high"))
        rows.append(
            [
                name,
                f"{np.mean((low <= gain) & (gain <= high)):.0%} of {gain.size}",
                f"{100 * np.median(high - low):.1f}",
                f"{100 * np.median(np.abs(gain - mid)):.1f}",
            ]
        )
    table(
        "The forecast for 100 more labels",
        ["Set", "Range held", "Median width", "Median miss"],
        rows,
    )


def rare_cases() -> None:
    found = {v: runs(task("coffee"), v, SEEDS).extras["rare_found"] for v in ("default", "random")}
    rows = [
        [v, *(share(over_seeds(n[:, at] / 100)) for at in (1, AT_80, AT_140))]
        for v, n in found.items()
    ]
    table("Very high coffee leaves found", ["Strategy", "40 labels", "80", "140"], rows)


def plot() -> None:
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    for name, axis in zip(HEADLINE, axes, strict=True):
        peer = best_peer(name)
        for variant, title, colour in (
            ("default", "Severity Workbench", "#0b7a55"),
            ("random", "Its model, random picks", "#8a8a8a"),
            (f"theirs + {peer}", f"scikit-activeml's best ({peer})", "#d55e00"),
        ):
            one = curve(name, variant)
            value, low, high = (
                100 * np.array([[s.value, s.low, s.high] for s in one.scores(macro_f1)]).T
            )
            axis.plot(one.budgets, value, color=colour, label=title, marker=".")
            axis.fill_between(one.budgets, low, high, color=colour, alpha=0.13, linewidth=0)
        axis.axhline(value[AT_300], color="#d55e00", linestyle=":", linewidth=1)
        title = {"coffee": "Coffee leaves, 5 severity grades", "tea": "Tea leaves, 8 classes"}[name]
        axis.set(title=title, xlabel="Labels", ylabel="Macro-F1 (%), with 95% intervals")
        axis.legend(loc="lower right", frameon=False)
        axis.spines[["top", "right"]].set_visible(False)
    figure.savefig(HERE.parent / "docs" / "budget.png", dpi=130)


def main() -> None:
    against_random()
    forecasts()
    rare_cases()
    against_the_peer()
    plot()
    against_their_strategies()
