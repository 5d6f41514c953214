"""A Label Studio server, and the project's queues on it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from typing import Any

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from workbench.importers.annotations import Task
from workbench.label_studio.view import labelling_config, reference_photos
from workbench.store.access import Access
from workbench.store.answers import Origin
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

TIMEOUT = httpx.Timeout(120, connect=5)
PAGE = 1000
TITLE_LIMIT = 50


@contextmanager
def connected(project: Project, access: Access) -> Iterator["Studio"]:
    try:
        with httpx.Client(timeout=TIMEOUT, follow_redirects=True) as http:
            yield Studio(project, access, http)
    except (ApiError, httpx.HTTPStatusError) as error:
        code = error.status_code if isinstance(error, ApiError) else error.response.status_code
        fix = "Nothing is lost; run it again later."
        if code in (401, 403):
            fix = "It refused the token. Pass a new one with --token."
        elif code == 404:
            fix = "Check that the URL is the server's front page."
        raise WorkbenchError(f"Label Studio at {access.url} answered {code}. {fix}") from None
    except (httpx.HTTPError, httpx.InvalidURL, JSONDecodeError) as error:
        raise WorkbenchError(
            f"Label Studio at {access.url} cannot be reached ({type(error).__name__}). "
            "Start it with `workbench up`, or check --url. Nothing is lost."
        ) from None


class Studio:
    def __init__(self, project: Project, access: Access, http: httpx.Client) -> None:
        self.project, self.http, self.url = project, http, access.url
        # A retried import would double its tasks.
        self.sdk: Any = LabelStudio(
            base_url=access.url, api_key=access.token, httpx_client=http, max_retries=0
        )

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """For what the SDK has no call for."""
        reply = self.http.request(
            method, self.url + path, headers=self.sdk.get_auth_headers(), **options
        )
        return reply.raise_for_status()

    def emails(self) -> dict[int, str]:
        return {user.id: user.email for user in self.sdk.users.list()}


class Queue:
    """One Label Studio project, found again by its description or made if it is gone."""

    def __init__(self, studio: Studio, kind: Origin, holder: "Queue | None" = None) -> None:
        """A project with several data keys takes no uploads, so it needs a `holder` for them."""
        self._holder, self.origin = holder or self, kind
        self._studio, self._sdk, project = studio, studio.sdk, studio.project
        marker = f"Severity Workbench {project.recall('name')}, {kind}"
        known = project.recall(f"queue {kind}") or {}
        references, self.unreadable_references = reference_photos(project)
        config = labelling_config(project.scale, kind, {})
        ours = [
            remote
            for remote in self._sdk.projects.list(
                page_size=100, include="id,created_at,description"
            )
            if _name(remote) == known.get("name") or marker in (remote.description or "")
        ]
        remote = min(ours, key=lambda one: (_name(one) != known.get("name"), one.id), default=None)
        digest = hashlib.sha256(repr((config, references)).encode()).hexdigest()
        if remote is None:
            remote = self._sdk.projects.create(
                title=f"{kind.capitalize()} {project.folder.name}"[:TITLE_LIMIT],
                description=marker,
                label_config=config,
                show_collab_predictions=False,
            )
        self.id: int = remote.id
        if known != (latest := {"name": _name(remote), "config": digest}):
            paths = {name: self.upload("reference", jpeg) for name, jpeg in references.items()}
            self._sdk.projects.update(
                self.id, label_config=labelling_config(project.scale, kind, paths)
            )
            project.remember(f"queue {kind}", latest)
        self.name = f"{kind} {_name(remote)}"
        """Tells this project from a later one that is given the same id."""
        self.page = f"{studio.url}/projects/{self.id}/data?labeling=1"

    def tasks(self) -> list[Task]:
        pages = self._sdk.tasks.list(
            project=self.id, fields="all", page_size=PAGE, resolve_uri=False
        )
        return [Task.model_validate(task.dict()) for task in pages]

    def upload(self, name: str, jpeg: bytes) -> str:
        """Stores a picture without making a task, and returns its path on the server."""
        reply = self._studio.request(
            "POST",
            f"/api/projects/{self._holder.id}/import",
            params={"commit_to_project": "false"},
            files={"file": (f"{name}.jpg", jpeg, "image/jpeg")},
        )
        (number,) = reply.json()["file_upload_ids"]
        return "/data/" + str(self._sdk.files.get(number).file).removeprefix("/data/")

    def create_tasks(self, data: list[dict[str, str]]) -> None:
        self._sdk.projects.import_tasks(self.id, request=[{"data": one} for one in data])


def _name(remote: Any) -> str:
    return f"{remote.id}@{remote.created_at.timestamp()}"
