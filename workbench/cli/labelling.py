"""Commands that choose photos and collect their labels."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import workbench
from workbench.cli.output import Report, project
from workbench.support.formatting import decimal, percent, points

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
    lines.append(f"{done.waiting} photos wait at {done.page}")
    if done.review_page:
        lines.append(f"{done.reviews} wait for a senior rater at {done.review_page}")
    return Report(done, lines)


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
    field: Annotated[bool, Option("--field", help="Field scores: group, date, label.")] = False,
) -> Report:
    """Import a CSV, TSV or Excel table with file and label, or Label Studio's JSON.

    Example: workbench labels import grades.xlsx --rater ana
    """
    done = workbench.import_labels(project(), file, rater, skip_unmatched, field)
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


def raters(
    emails: Annotated[list[str] | None, Argument(help="Raters to add.")] = None,
    senior: Annotated[bool, Option("--senior", help="They settle differences.")] = False,
    remove: Annotated[bool, Option("--remove", help="Stop counting on them.")] = False,
) -> Report:
    """Give each rater a Label Studio account, and show how well they agree.

    Example: workbench raters ana@example.org ben@example.org
    """
    team, agreed = (
        workbench.raters(project(), emails or [], senior, remove),
        workbench.agreement(project()),
    )
    lines = [
        f"{one.email}{' (senior)' * one.senior}"
        + f"  password, shown once: {one.password}" * bool(one.password)
        for one in team
    ]
    lines += [
        f"Kappa {decimal(agreed.kappa)} on {agreed.photos} photos." if agreed.kappa else agreed.note
    ]
    lines += [
        f"{one.rater}: {decimal(one.bias)} grades above the others"
        for one in agreed.raters
        if one.bias
    ]
    return Report({"raters": team, "agreement": agreed}, lines)


def review(count: Annotated[int, Option("-n", min=1, help="At most this many.")] = 10) -> Report:
    """Send the labels that are likeliest to be wrong for a second look.

    Example: workbench review -n 10
    """
    batch = workbench.review(project(), count)
    lines = [f"{photo.path}: {photo.reason}" for photo in batch.photos]
    return Report(batch, lines or ["No label looks wrong."], "workbench sync" if lines else None)


COMMANDS = [pick, sync, raters, review, simulate]
LABELS_COMMANDS = [import_, export]
