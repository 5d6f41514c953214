"""Commands that collect labels from raters."""

from typing import Annotated

from typer import Argument, Option

import workbench
from workbench.cli.output import Report, project
from workbench.support.formatting import counted, decimal

Url = Annotated[str | None, Option(envvar="LABEL_STUDIO_URL", help="Your own Label Studio.")]
Token = Annotated[
    str | None, Option(envvar="LABEL_STUDIO_API_KEY", help="Its personal or legacy token.")
]


def sync(url: Url = None, token: Token = None) -> Report:
    """Send reserved photos to Label Studio, and fetch the answers.

    Example: workbench sync --url https://studio.example.org --token TOKEN
    """
    done = workbench.sync(project(), url, token)
    sent, fetched = counted(done.pushed, "photo"), counted(done.pulled, "answer")
    lines = [f"Sent {sent} and fetched {fetched}.", *done.notes]
    lines.append(f"Waiting for a grade: {counted(done.waiting, 'photo')}, at {done.page}")
    if len(done.pages) > 1:
        lines += [f"  for {email}  {page}" for email, page in done.pages.items()]
    if done.review_page:
        lines.append(
            f"Waiting for a senior: {counted(done.reviews, 'photo')}, at {done.review_page}"
        )
    return Report(done, lines)


def raters(
    emails: Annotated[list[str] | None, Argument(help="Raters to add.")] = None,
    senior: Annotated[bool, Option("--senior", help="They settle differences.")] = False,
    remove: Annotated[bool, Option("--remove", help="Stop counting on them.")] = False,
    new_password: Annotated[
        bool, Option("--new-password", help="Replace their lost passwords.")
    ] = False,
) -> Report:
    """Give each rater a Label Studio account and a queue, and show how well they agree.

    Example: workbench raters ana@example.org ben@example.org
    """
    team = workbench.raters(project(), emails or [], senior, remove, new_password)
    agreed, lines = workbench.agreement(project()), []
    for rater in team:
        lines.append(f"{rater.email} (senior)" if rater.senior else rater.email)
        if rater.password:
            lines.append(f"  password, shown once: {rater.password}")
        if rater.page:
            lines.append(f"  grades at {rater.page}")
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
    found = workbench.review(project(), count)
    lines = []
    for title, photos in (("Sent for review", found.photos), ("Still waiting", found.waiting)):
        if photos:
            lines.append(f"{title} ({len(photos)}):")
        lines += [f"  {p.path}: graded {p.label}; the model suggests {p.suggested}" for p in photos]
    lines.append(found.note)
    return Report(found, lines, "workbench sync" if found.photos else None)


COMMANDS = [sync, raters, review]
