"""`raters`: an account for each person who grades."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import httpx

from workbench.label_studio.client import TIMEOUT, Studio, connected
from workbench.store import access
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError


@dataclass(frozen=True)
class Rater:
    email: str
    senior: bool
    password: str = ""
    """Only for an account that was just made. It is stored nowhere."""


def raters(
    project: Project, emails: Sequence[str] = (), senior: bool = False, remove: bool = False
) -> list[Rater]:
    """Adds or removes the named raters, and returns all of them. Removing keeps the account."""
    emails, passwords = [email.strip().lower() for email in emails], {}
    for email in emails:
        if not re.fullmatch(r"[\w.+'-]+@[\w-]+(\.[\w-]+)*\.[a-z]{2,}", email, re.ASCII):
            raise WorkbenchError(f"A rater needs an email address to log in with; got {email!r}.")
    if remove:
        project.db.executemany("DELETE FROM raters WHERE email = ?", [(email,) for email in emails])
    elif emails:
        with connected(project, access.resolve(project)) as studio:
            for email in emails:
                if email not in studio.emails().values():
                    passwords[email] = _sign_up(studio, email)
                project.db.execute("REPLACE INTO raters VALUES (?, ?)", [email, senior])
    rows = project.db.execute("SELECT * FROM raters ORDER BY email")
    return [Rater(email, bool(is_senior), passwords.get(email, "")) for email, is_senior in rows]


def _sign_up(studio: Studio, email: str) -> str:
    """The Community edition sets a password only through its invitation form."""
    invitation, password = (
        studio.request("GET", "/api/invite").json()["token"],
        secrets.token_urlsafe(9),
    )
    address = f"{studio.url}/user/signup/?token={invitation}"
    with httpx.Client(timeout=TIMEOUT) as visitor:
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
