"""How long `sync` takes once a real Label Studio holds many answered tasks."""

import shutil
import statistics
import time

import workbench
from benchmarks.data import WORK
from benchmarks.report import table
from workbench.label_studio.client import connected
from workbench.label_studio.queues import SLACK, Queues
from workbench.label_studio.server import managed_server
from workbench.store.access import Access
from workbench.store.queue import Request, reserve

SIZES, WAITING, NEW, REPEATS = (2000, 20_000), 40, 5, 3
RESULT = [
    {"from_name": "grade", "to_name": "image", "type": "choices", "value": {"choices": ["mild"]}}
]


def seconds(server: Access, answered: int) -> list[float]:
    """The first sync, which reads everything; an idle one; and one that finds a few answers."""
    folder = WORK / "projects" / f"syncing-{answered}"
    shutil.rmtree(folder, ignore_errors=True)
    project = workbench.init(folder, classes=["healthy", "mild"])
    ids = [f"{number:024x}" for number in range(answered + WAITING)]
    with project.transaction():
        for key in ids:
            project.insert("photos", id=key, orientation=1, sharpness=1, brightness=0.5, audit=0)
    reserve(project, [Request(key, "timing") for key in ids])

    def timed_sync(expected: int) -> float:
        began = time.perf_counter()
        synced = workbench.sync(project, server.url, server.token)
        assert synced.pulled == expected
        return time.perf_counter() - began

    with connected(project, server) as studio:
        queue = Queues(studio, []).shared
        tasks = [
            {
                "data": {"image": f"{studio.files}none.jpg", "photo": key},
                "annotations": [{"result": RESULT}] if number < answered else [],
            }
            for number, key in enumerate(ids)
        ]
        for start in range(0, len(tasks), 2000):
            studio.request("POST", f"/api/projects/{queue.id}/import", json=tasks[start:][:2000])
        time.sleep(SLACK.total_seconds() + 2)  # Until the answers no longer count as recent.
        first, idle = timed_sync(answered), [timed_sync(0) for _ in range(REPEATS)]
        unanswered, _ = Queues(studio, []).shared.recent_tasks()
        busy = []
        for start in range(0, REPEATS * NEW, NEW):
            for task in unanswered[start : start + NEW]:
                studio.sdk.annotations.create(task.id, result=RESULT)
            busy.append(timed_sync(NEW))
    return [first, statistics.median(idle), statistics.median(busy)]


def main() -> None:
    folder = WORK / "projects" / "syncing-server"
    shutil.rmtree(folder, ignore_errors=True)
    with managed_server(workbench.init(folder, classes=["healthy", "mild"])) as (server, _):
        rows = [[f"{n:,}", *(f"{one:.1f}" for one in seconds(server, n))] for n in SIZES]
    header = ["Answered tasks", "First sync", "Idle", f"{NEW} new answers"]
    table(f"Seconds for a sync, with {WAITING} photos waiting", header, rows)
