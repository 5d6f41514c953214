"""The step of a pass that keeps photos waiting for the raters."""

from collections.abc import Callable, Iterable, Iterator

import workbench
from workbench.selection.budget import allowance
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.queue import offered, waiting
from workbench.store.splits import census


def refill(project: Project, labels: Labels, send: Callable[[], Iterable[str]]) -> Iterator[str]:
    pending = len(waiting(project, labels))
    wanted = project.settings.jobs.queue - pending
    taken = labels.answered | {row["photo_id"] for row in offered(project)}
    if not wanted or census(project).grouped <= len(taken):
        return
    if not (count := int(min(wanted, allowance(project, labels, pending)))):
        yield "The label budget is spent, so the queue is not refilled."
    elif picked := workbench.pick(project, count).photos:
        yield f"Picked {len(picked)} photos."
        yield from send()
