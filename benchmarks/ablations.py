"""What each part of the default adds. Choices rest on these, so no test photo is used."""

from active_learning.metrics import macro_f1
from benchmarks.data import task
from benchmarks.report import table
from benchmarks.runs import VARIANTS, rescored, runs
from workbench.support.formatting import points

SEEDS, BUDGET = 6, 200
SETS = ["coffee", "tea", "coffee-stress"]
HEADS: dict[str, dict[str, str]] = {
    "no pseudo-labels": {"pool_use": "none"},
    "graph propagation": {"pool_use": "propagation"},
    "class weights": {"balance": "weights"},
    "ADASYN": {"balance": "adasyn"},
    "likeliest class, no decision rule": {"rule": "argmax"},
}


def main() -> None:
    def by_strategy(name: str, variant: str) -> str:
        curves = [runs(task(name, True), v, SEEDS, BUDGET).curve for v in (variant, "default")]
        return points(curves[0].mean_gain_over(curves[1], macro_f1))

    def by_head(name: str, head: dict[str, str]) -> str:
        curves = [rescored(task(name, True), SEEDS, BUDGET, **options) for options in (head, {})]
        return points(curves[0].mean_gain_over(curves[1], macro_f1))

    rows = [[title, *(by_head(name, head) for name in SETS)] for title, head in HEADS.items()]
    table("Other heads against the default, at 80 and 200 labels", ["Head", *SETS], rows)
    aliases = ("default", "default+maps", "disagreement")
    rows = [[v, *(by_strategy(name, v) for name in SETS)] for v in VARIANTS if v not in aliases]
    table("Other strategies against the default, over 20 to 200 labels", ["Strategy", *SETS], rows)
