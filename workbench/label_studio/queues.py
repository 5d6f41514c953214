"""The Label Studio projects that raters work in.

One rater grades in the shared queue. Of several, each has a queue of their own: in a common one
they would be shown the same photo at once, and each other's answers. Seniors share Review.
"""

import hashlib
import json
import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from workbench.importers.annotations import Annotation, Task
from workbench.label_studio.client import Studio
from workbench.label_studio.view import keys_in, labelling_config, reference_photos
from workbench.store.access import Access
from workbench.store.answers import Origin
from workbench.store.choices import current_choices, shown_before, store_choices, stored_choices
from workbench.store.project import Project

PAGE, FILTERS_AT_ONCE = 1000, 15
TITLE_LIMIT = 50
SLACK = timedelta(seconds=60)
"""A change is stamped a little before it can be seen."""
FIELDS = ",".join(Task.model_fields | Annotation.model_fields)
"""The server applies one list to tasks and annotations alike."""


class Queue:
    """One Label Studio project."""

    def __init__(self, studio: Studio, remote: Any, origin: Origin, rater: str = "") -> None:
        self._studio, self._sdk, self.origin, self.rater = studio, studio.sdk, origin, rater
        self.id: int = remote.id
        self.created: datetime = remote.created_at
        self.name = f"{origin} {_name(remote)}"
        """Tells this project from a later one that is given the same id."""
        self.page = _page(studio.access, self.id)
        known = studio.project.recall(_state_key(origin, rater)) or {}
        is_same = known.get("name") == _name(remote)
        self.state: dict[str, str] = known if is_same else {"name": _name(remote)}
        """Its name, the digest of its `config`, and the time up to which it was `read`."""

    def remember(self, **changes: str) -> None:
        project, key = self._studio.project, _state_key(self.origin, self.rater)
        self.state = self.state | changes
        if project.recall(key) != self.state:
            project.remember(key, self.state)

    def recent_tasks(self) -> tuple[list[Task], str]:
        """Those that are unanswered or have changed, and the time up to which that covers."""
        since, either = self.state.get("read", ""), []
        if since:
            either = [_where("updated_at", "greater", "Datetime", since), _none_of("total")]
        tasks, asked = self._list(either)
        times = [datetime.fromisoformat(task.updated_at) for task in tasks]
        if not times:
            return tasks, since
        # The clock may be a proxy's, so it is never trusted beyond the newest change.
        until = min(max(times), asked - SLACK).astimezone(UTC)
        return tasks, max(since, f"{until:%Y-%m-%dT%H:%M:%S.%fZ}")

    def tasks_of(self, photo_ids: Collection[str]) -> list[Task]:
        filters = [_where("data.photo", "equal", "String", key) for key in sorted(photo_ids)]
        tasks = []
        for start in range(0, len(filters), FILTERS_AT_ONCE):
            tasks += self._list(filters[start : start + FILTERS_AT_ONCE])[0]
        return tasks

    def _list(self, either: list[dict[str, Any]]) -> tuple[list[Task], datetime]:
        """With the server's time when they were asked for. The SDK takes six times as long."""
        query = {"project": self.id, "fields": "all", "include": FIELDS, "resolve_uri": False}
        tasks: list[Task] = []
        times = []
        chosen = {"filters": {"conjunction": "or", "items": either}, "ordering": ["tasks:id"]}
        page = 1
        while True:
            paging = {"query": json.dumps(chosen), "page_size": PAGE, "page": page}
            reply = self._studio.request("GET", "/api/tasks/", params=query | paging)
            found = reply.json()
            times.append(parsedate_to_datetime(reply.headers["Date"]) - reply.elapsed)
            tasks += map(Task.model_validate, found["tasks"])
            if not found["tasks"] or len(tasks) >= found["total"]:
                return list({task.id: task for task in tasks}.values()), times[0]
            page += 1

    def upload(self, name: str, jpeg: bytes) -> str:
        """Stores a picture without making a task, and returns its path on the server."""
        reply = self._studio.request(
            "POST",
            f"/api/projects/{self.id}/import",
            params={"commit_to_project": "false"},
            files={"file": (f"{name}.jpg", jpeg, "image/jpeg")},
        )
        (number,) = reply.json()["file_upload_ids"]
        return self._studio.files + str(self._sdk.files.get(number).file).removeprefix("/data/")

    def create_tasks(self, data: list[dict[str, Any]]) -> None:
        self._sdk.projects.import_tasks(self.id, request=[{"data": one} for one in data])

    def change_task(self, task: Task, **fields: Any) -> None:
        self._studio.request("PATCH", f"/api/tasks/{task.id}/", json=fields)

    def delete_unanswered(self, tasks: Sequence[Task]) -> None:
        """The server itself spares any that has been answered since we looked."""
        if not tasks:
            return
        chosen = {
            "selectedItems": {"all": False, "included": [task.id for task in tasks]},
            "filters": {"conjunction": "and", "items": [_none_of("total"), _none_of("cancelled")]},
        }
        action = {"id": "delete_tasks", "project": self.id}
        self._studio.request("POST", "/api/dm/actions", params=action, json=chosen)


class Queues:
    """Finds each queue by its description, makes it if it is gone, and keeps its view current."""

    def __init__(self, studio: Studio, raters: Collection[str]) -> None:
        self.studio, project = studio, studio.project
        self._remotes = list(
            studio.sdk.projects.list(page_size=100, include="id,created_at,description")
        )
        self._references, self.unreadable_references = reference_photos(project)
        self._paths: dict[str, str] = {}
        if not stored_choices(project) and (remote := self._find(Origin.GRADING)):
            keys = keys_in(studio.sdk.projects.get(remote.id).label_config)
            store_choices(project, shown_before(project, keys))
        self.choices = current_choices(project)
        store_choices(project, self.choices)

        team = sorted(raters) if len(raters) > 1 else []
        self.shared = self._open(Origin.GRADING)
        """It also holds every picture, since a project with several fields takes no uploads."""
        self._configure(self.shared, "Photos (keep)" if team else "Grading")
        self.grading = [self.shared]
        """Those that are given photos."""
        self.retired = []
        """Those that are no longer given any, but may still get an answer."""
        if team:
            self.retired, self.grading = self.grading, [self._open(Origin.GRADING, r) for r in team]
            for queue in self.grading:
                self._configure(queue, f"{queue.rater}:")
        pattern = re.escape(self._marker("rater ")) + r"(\S+)"
        for remote in self._remotes:
            found = re.search(pattern, remote.description or "")
            if found and found[1] not in team:
                self.retired.append(Queue(studio, remote, Origin.GRADING, found[1]))

    def review(self) -> Queue:
        queue = self._open(Origin.REVIEW)
        # A skipped review is still open, so it comes round again.
        self._configure(queue, "Review", skip_queue="REQUEUE_FOR_ME")
        return queue

    def _marker(self, kind: str) -> str:
        return f"Severity Workbench {self.studio.project.recall('name')}, {kind}"

    def _description(self, origin: Origin, rater: str) -> str:
        return self._marker(f"rater {rater}" if rater else origin)

    def _find(self, origin: Origin, rater: str = "") -> Any:
        known = (self.studio.project.recall(_state_key(origin, rater)) or {}).get("name")
        pattern = re.escape(self._description(origin, rater)) + r"(?![\w.-]*\w)"
        ours = [
            remote
            for remote in self._remotes
            if _name(remote) == known or re.search(pattern, remote.description or "")
        ]
        return min(ours, key=lambda one: (_name(one) != known, one.id), default=None)

    def _open(self, origin: Origin, rater: str = "") -> Queue:
        remote = self._find(origin, rater) or self.studio.sdk.projects.create(
            title=origin.capitalize(),
            description=self._description(origin, rater),
            label_config=labelling_config(self.studio.project.scale, self.choices, origin, {}),
            show_collab_predictions=False,
        )
        return Queue(self.studio, remote, origin, rater)

    def _configure(self, queue: Queue, title: str, **settings: str) -> None:
        project = self.studio.project
        bare = labelling_config(project.scale, self.choices, queue.origin, {})
        made_from = (bare, title, self._references, self.shared.name, self.studio.files)
        digest = hashlib.sha256(repr(made_from).encode()).hexdigest()
        if queue.state.get("config") == digest:
            return
        for name, jpeg in self._references.items():
            if name not in self._paths:
                self._paths[name] = self.shared.upload("reference", jpeg)
        self.studio.sdk.projects.update(
            queue.id,
            title=f"{title} {project.folder.name}"[:TITLE_LIMIT],
            label_config=labelling_config(project.scale, self.choices, queue.origin, self._paths),
            enable_empty_annotation=not project.scale.numeric,
            **settings,
        )
        # Under another scale an invalid answer may be valid, so all are read again.
        queue.remember(config=digest, read="")


def rater_pages(project: Project, access: Access, raters: Collection[str]) -> dict[str, str]:
    """Where each rater grades, as far as their queues have been made."""
    pages = {}
    for rater in raters:
        if known := project.recall(_state_key(Origin.GRADING, rater if len(raters) > 1 else "")):
            pages[rater] = _page(access, int(known["name"].partition("@")[0]))
    return pages


def _page(access: Access, number: int) -> str:
    return f"{access.for_raters}/projects/{number}/data?labeling=1"


def _state_key(origin: Origin, rater: str) -> str:
    return f"queue {origin} {rater}".strip()


def _name(remote: Any) -> str:
    return f"{remote.id}@{remote.created_at.timestamp()}"


def _where(column: str, operator: str, kind: str, value: object) -> dict[str, Any]:
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}


def _none_of(annotations: str) -> dict[str, Any]:
    return _where(f"{annotations}_annotations", "equal", "Number", 0)
