"""Where the project's Label Studio is, and the credentials for it."""

import json
import re
from dataclasses import asdict, dataclass, replace

from workbench.store.project import Project
from workbench.support.errors import Busy, WorkbenchError
from workbench.support.files import write_whole

SECRETS_FILE = "secrets.json"
SERVER_LOCK = "label-studio"
"""Held for as long as the managed server runs."""


@dataclass(frozen=True)
class Access:
    url: str
    token: str
    username: str = ""
    password: str = ""
    """Known only for the managed server."""
    shared_url: str = ""
    """The managed server's address on the local network, while it is shared."""

    @property
    def managed(self) -> bool:
        return bool(self.password)

    @property
    def for_raters(self) -> str:
        return self.shared_url or self.url


def is_local(url: str) -> bool:
    return bool(re.match(r"https?://(127\.0\.0\.1|localhost|\[::1\])([:/]|$)", url))


def stored(project: Project, name: str) -> Access | None:
    """`managed` is the server that `up` starts, and `current` the one that `sync` uses."""
    path = project.folder / SECRETS_FILE
    values = json.loads(path.read_bytes()).get(name) if path.exists() else None
    return Access(**values) if values else None


def store(project: Project, name: str, access: Access) -> None:
    if stored(project, name) != access:
        path = project.folder / SECRETS_FILE
        values = json.loads(path.read_bytes()) if path.exists() else {}
        write_whole(path, json.dumps(values | {name: asdict(access)}, indent=2).encode(), 0o600)


def use(project: Project, access: Access) -> None:
    """Makes it the server that later commands talk to."""
    store(project, "current", access)
    if access.managed:
        store(project, "managed", access)


def resolve(project: Project, url: str | None = None, token: str | None = None) -> Access:
    """The server that a command means. The managed one stays so, whatever token is given."""
    known = stored(project, "current")
    if url:
        url = url.strip().rstrip("/")
        if not url.startswith(("http://", "https://")):
            raise WorkbenchError(f"The URL must start with http:// or https://; got {url!r}.")
        managed = stored(project, "managed")
        if managed and _serves(project, managed, url):
            known = managed
        elif not known or known.url != url or (known.managed and token not in (None, known.token)):
            known = None
    if known:
        return replace(known, token=token.strip()) if token else known
    if not url:
        raise WorkbenchError(
            "This project has no Label Studio yet. Run `workbench up`, or name your own server "
            "with `workbench sync --url URL --token TOKEN`."
        )
    # A stored token goes to no server but its own.
    if not token:
        raise WorkbenchError(f"Give the --token for {url}; it is under Account & Settings there.")
    return Access(url, token.strip())


def _serves(project: Project, managed: Access, url: str) -> bool:
    """Whether the managed server is what answers at a URL. When it is off, another may."""
    names = (managed.url, managed.url.replace("127.0.0.1", "localhost"), managed.shared_url)
    return url in names and _is_running(project)


def _is_running(project: Project) -> bool:
    try:
        with project.lock(SERVER_LOCK, wait=False):
            return False
    except Busy:
        return True
