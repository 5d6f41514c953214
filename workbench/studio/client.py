"""The project's counterpart on a Label Studio server."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from workbench.errors import WorkbenchError
from workbench.project.folder import Project
from workbench.studio.access import Access
from workbench.studio.view import labelling_config

TIMEOUT = httpx.Timeout(120, connect=5)
PAGE = 1000
TITLE_LIMIT = 50


@dataclass(frozen=True)
class Task:
    photo_id: str
    annotations: list[dict[str, Any]]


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
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise WorkbenchError(
            f"Label Studio at {access.url} cannot be reached ({type(error).__name__}). "
            "Start it with `workbench up`, or check --url. Nothing is lost."
        ) from None


class Studio:
    def __init__(self, project: Project, access: Access, http: httpx.Client) -> None:
        self._http, self._url = http, access.url
        # A retried import would double its tasks.
        self._sdk: Any = LabelStudio(
            base_url=access.url, api_key=access.token, httpx_client=http, max_retries=0
        )
        remote = self._find_or_create(project)
        self.id: int = remote.id
        self.name = _name(remote)
        """Tells this project from a later one that is given the same id."""
        self.page = f"{access.url}/projects/{self.id}/data?labeling=1"

    def _find_or_create(self, project: Project) -> Any:
        marker, known = (
            f"Severity Workbench {project.recall('name')}",
            project.recall("studio") or {},
        )
        config = labelling_config(project.scale)
        ours = [
            remote
            for remote in self._sdk.projects.list(
                page_size=100, include="id,created_at,description"
            )
            if _name(remote) == known.get("name") or marker in (remote.description or "")
        ]
        remote = min(ours, key=lambda one: (_name(one) != known.get("name"), one.id), default=None)
        if remote is None:
            remote = self._sdk.projects.create(
                title=f"Grading {project.folder.name}"[:TITLE_LIMIT],
                description=marker,
                label_config=config,
                show_collab_predictions=False,
            )
        elif config != known.get("config"):
            self._sdk.projects.update(remote.id, label_config=config)
        if known != (latest := {"name": _name(remote), "config": config}):
            project.remember("studio", latest)
        return remote

    def tasks(self) -> list[Task]:
        pages = self._sdk.tasks.list(
            project=self.id,
            fields="all",
            page_size=PAGE,
            resolve_uri=False,
        )
        listed = (task.dict() for task in pages)
        return [Task(str(t["data"].get("photo")), t.get("annotations") or []) for t in listed]

    def raters(self) -> dict[int | None, str]:
        return {user.id: user.email or f"user {user.id}" for user in self._sdk.users.list()}

    def upload(self, photo_id: str, jpeg: bytes) -> str:
        """Stores a picture without making a task, and returns its path on the server."""
        # The SDK has no call that uploads a file.
        reply = self._http.post(
            f"{self._url}/api/projects/{self.id}/import",
            params={"commit_to_project": "false"},
            files={"file": (f"{photo_id}.jpg", jpeg, "image/jpeg")},
            headers=self._sdk.get_auth_headers(),
        )
        (number,) = reply.raise_for_status().json()["file_upload_ids"]
        return "/data/" + str(self._sdk.files.get(number).file).removeprefix("/data/")

    def create_tasks(self, images: dict[str, str]) -> None:
        """A task per photo. It holds our id and no file name, which could give the grade away."""
        tasks = [{"data": {"image": image, "photo": key}} for key, image in images.items()]
        self._sdk.projects.import_tasks(self.id, request=tasks)


def _name(remote: Any) -> str:
    return f"{remote.id}@{remote.created_at.timestamp()}"
