"""`raters`: an account and a queue for each person who grades."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench.label_studio.client import Studio, connected, http_client
from workbench.label_studio.queues import Queues, rater_pages
from workbench.label_studio.server import set_password
from workbench.store import access
from workbench.store.project import Project
from workbench.store.queue import add_rater, remove_rater, team
from workbench.support.errors import WorkbenchError


@dataclass(frozen=True)
class Rater:
    email: str
    senior: bool
    password: str = ""
    """Only when it was just made. It is stored nowhere."""
    page: str = ""
    """Where they grade."""


def raters(
    project: Project,
    emails: Sequence[str] = (),
    senior: bool = False,
    remove: bool = False,
    new_password: bool = False,
) -> list[Rater]:
    """Adds or removes the named raters, and returns all of them. Removing keeps the account.

    With `new_password`, it replaces their lost passwords and changes nothing else.
    """
    emails, passwords = [email.strip().lower() for email in emails], {}
    for email in emails:
        if not re.fullmatch(r"[\w.+'-]+@[\w-]+(\.[\w-]+)*\.[a-z]{2,}", email, re.ASCII):
            raise WorkbenchError(f"A rater needs an email address to log in with; got {email!r}.")
    if (remove or new_password) and (strangers := set(emails) - team(project).keys()):
        raise WorkbenchError(f"{min(strangers)} is not a rater. `workbench raters` lists them.")
    if new_password and (remove or senior or not emails):
        raise WorkbenchError("Give --new-password the raters' addresses, and no other option.")
    if new_password:
        passwords = {email: _replace_password(project, email) for email in emails}
    elif remove:
        for email in emails:
            remove_rater(project, email)
    elif emails:
        with project.lock("sync"), connected(project, access.resolve(project)) as studio:
            Queues(studio, {*team(project), *emails})
            accounts = {email.lower() for email in studio.emails().values()}
            for email in dict.fromkeys(emails):
                if email not in accounts:
                    passwords[email] = _sign_up(studio, email)
                add_rater(project, email, senior)
    server, everyone = access.stored(project, "current"), team(project)
    pages = rater_pages(project, server, everyone) if server else {}
    return [
        Rater(email, is_senior, passwords.get(email, ""), pages.get(email, ""))
        for email, is_senior in everyone.items()
    ]


def _replace_password(project: Project, email: str) -> str:
    server, password = access.resolve(project), _new_password()
    if not server.managed:
        raise WorkbenchError(
            "Label Studio lets only its own computer replace a password. There, run "
            f"`label-studio reset_password --username {email}`."
        )
    set_password(project, email, password)
    if email == server.username:
        access.use(project, replace(server, password=password))
    return password


def _new_password() -> str:
    return secrets.token_urlsafe(9)


def _sign_up(studio: Studio, email: str) -> str:
    """The Community edition sets a password only through its invitation form."""
    invitation, password = studio.request("GET", "/api/invite").json()["token"], _new_password()
    address = f"{studio.url}/user/signup/?token={invitation}"
    with http_client(studio.url) as visitor:
        visitor.get(address).raise_for_status()
        form = {
            "email": email,
            "password": password,
            "csrfmiddlewaretoken": visitor.cookies.get("csrftoken"),
        }
        if not visitor.post(address, data=form, headers={"Referer": address}).is_redirect:
            raise WorkbenchError(
                f"Label Studio refused an account for {email}. Invite them from its "
                "Organization page."
            )
    return password
