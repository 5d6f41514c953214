"""What each part of the default adds. Choices rest on these, so no test photo is used."""

from benchmarks.data import task
from benchmarks.marks import WITH_MARKS
from benchmarks.report import table
from benchmarks.runs import VARIANTS, runs
from workbench.support.formatting import points

SEEDS, BUDGET = 6, 80


def main() -> None:
    def change(name: str, variant: str) -> str:
        data = task(name, tuning=True)
        other, default = (runs(data, one, SEEDS, BUDGET).curve for one in (variant, "default"))
        return points(other.mean_gain_over(default, data.metric))

    rows = [[v, *(change(name, v) for name in WITH_MARKS)] for v in VARIANTS if v != "default"]
    table(f"Against the default, over 20 to {BUDGET} grades", ["Variant", *WITH_MARKS], rows)
