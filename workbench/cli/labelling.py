"""Commands that choose photos and collect their labels."""

from pathlib import Path
from typing import Annotated

from typer import Option

import workbench
from workbench.cli.output import Report, project
from workbench.wording import percent, points

STRATEGIES = "default, default+maps, random, margin, entropy, disagreement or coverage."
Url = Annotated[str | None, Option(envvar="LABEL_STUDIO_URL", help="Your own Label Studio.")]
Token = Annotated[
    str | None, Option(envvar="LABEL_STUDIO_API_KEY", help="Its personal or legacy token.")
]


def pick(
    count: Annotated[int, Option("-n", help="How many photos.")] = 20,
    strategy: Annotated[str, Option(help=STRATEGIES)] = "default",
) -> Report:
    """Reserve the next photos to grade. Needs no server.

    Example: workbench pick -n 20
    """
    batch = workbench.pick(project(), count, strategy)
    lines = [f"{photo.path}: {photo.reason}" for photo in batch.photos]
    short = " No others are left to offer." if len(lines) < count else ""
    return Report(batch, [*lines, f"Reserved {len(lines)} photos.{short}"])


def sync(url: Url = None, token: Token = None) -> Report:
    """Send reserved photos to Label Studio, and fetch the answers.

    Example: workbench sync --url https://studio.example.org --token TOKEN
    """
    done = workbench.sync(project(), url, token)
    lines = [f"Sent {done.pushed} photos and fetched {done.pulled} answers.", *done.notes]
    return Report(done, [*lines, f"{done.waiting} photos wait at {done.page}"])


def simulate(
    strategy: Annotated[list[str] | None, Option(help=f"Repeatable: {STRATEGIES}")] = None,
    budget: Annotated[int, Option(help="Labels to spend.")] = 300,
    batch: Annotated[int, Option(help="Photos per round.")] = 20,
    seeds: Annotated[int, Option(help="Repeats, each on its own split.")] = 5,
    target: Annotated[float | None, Option(min=0, max=1, help="Macro-F1 to reach.")] = None,
) -> Report:
    """Replay the loop on the labelled photos, beside random picking.

    Example: workbench simulate --strategy default --strategy margin --seeds 10
    """
    done = workbench.simulate(project(), strategy or ["default"], budget, batch, seeds, target)
    lines = [f"Macro-F1 over {done.seeds} seeds, each with about {done.test_photos} test photos:"]
    for one in done.strategies:
        needed = f"with {one.labels_to_target} labels" if one.labels_to_target else "at no budget"
        lines.append(f"{one.strategy} reaches {done.target:.1%} {needed}")
        for labels, f1, gain in zip(done.budgets, one.macro_f1, one.gain_over_random, strict=True):
            against = "" if one.strategy == "random" else f"  against random {points(gain)}"
            lines.append(f"  {labels:5}  {percent(f1)}{against}")
    return Report(done, lines, "workbench up")


def import_(
    file: Path,
    rater: Annotated[str | None, Option(help="Who gave the labels.")] = None,
    skip_unmatched: Annotated[
        bool, Option("--skip-unmatched", help="Pass over rows that name no photo.")
    ] = False,
) -> Report:
    """Import a CSV, TSV or Excel table with the columns file and label.

    Example: workbench labels import grades.xlsx --rater ana
    """
    done = workbench.import_labels(project(), file, rater, skip_unmatched)
    summary = f"Imported {done.imported} labels; {done.unchanged} were known already."
    return Report(done, [summary, *done.notes])


def export(
    file: Path,
    history: Annotated[bool, Option("--history", help="Every answer ever given.")] = False,
) -> Report:
    """Write the labels as CSV.

    Example: workbench labels export grades.csv
    """
    rows = workbench.export_labels(project(), file, history)
    return Report({"file": str(file), "rows": rows}, [f"Wrote {rows} rows to {file}."])


COMMANDS = [pick, sync, simulate]
LABELS_COMMANDS = [import_, export]
