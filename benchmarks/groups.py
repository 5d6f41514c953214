"""How many strawberry leaves land on both sides of the audit, with and without their ids."""

import shutil

import workbench
from benchmarks.data import DATA, WORK, feature_project, table
from benchmarks.report import table as print_table
from workbench.store.photos import all_photos

SEEDS = 5


def straddling(seed: int, with_ids: bool) -> tuple[int, int]:
    """Leaves on both sides, and leaves in the audit."""
    source, folder = DATA / "strawberry", WORK / "projects" / "groups"
    shutil.rmtree(folder, ignore_errors=True)
    project = workbench.init(folder, classes=["healthy", "leaf_scorch"], seed=seed)
    shutil.copytree(feature_project("strawberry").folder / "cache", folder / "cache")
    workbench.add(project, [source / "photos"], source / "labels.csv" if with_ids else None)
    leaf = {str(source / "photos" / r["file"]): r["group"] for r in table(source / "labels.csv")}
    train, audit = ({leaf[p.paths[0]] for p in all_photos(project) if p.audit == n} for n in (0, 1))
    return len(train & audit), len(audit)


def main() -> None:
    rows = [
        [title, ", ".join("{} of {}".format(*straddling(seed, with_ids)) for seed in range(SEEDS))]
        for title, with_ids in (("given", True), ("withheld", False))
    ]
    print_table("Audit leaves that also train, by seed", ["`group` column", "Leaves"], rows)
