"""Commands that collect labels from raters."""

from typing import Annotated

from typer import Argument, Option

import workbench
from workbench.cli.output import Report, project
from workbench.support.formatting import decimal

Url = Annotated[str | None, Option(envvar="LABEL_STUDIO_URL", help="Your own Label Studio.")]
Token = Annotated[
    str | None, Option(envvar="LABEL_STUDIO_API_KEY", help="Its personal or legacy token.")
]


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


COMMANDS = [sync, raters, review]
