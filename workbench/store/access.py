"""Where the project's Label Studio is, and the credentials for it."""

import json
from dataclasses import asdict, dataclass

from workbench.store.project import Project
from workbench.support.errors import WorkbenchError
from workbench.support.files import write_whole

SECRETS_FILE = "secrets.json"


@dataclass(frozen=True)
class Access:
    url: str
    token: str
    username: str = ""
    password: str = ""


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


def resolve(project: Project, url: str | None = None, token: str | None = None) -> Access:
    current = stored(project, "current")
    url = url.strip().rstrip("/") if url else (current.url if current else None)
    if not url:
        raise WorkbenchError(
            "This project has no Label Studio yet. Run `workbench up`, or name your own server "
            "with `workbench sync --url URL --token TOKEN`."
        )
    if not url.startswith(("http://", "https://")):
        raise WorkbenchError(f"The URL must start with http:// or https://; got {url!r}.")
    if current and current.url == url and token in (None, current.token):
        return current
    # A stored token goes to no server but its own.
    if not token:
        raise WorkbenchError(f"Give the --token for {url}; it is under Account & Settings there.")
    return Access(url, token.strip())
