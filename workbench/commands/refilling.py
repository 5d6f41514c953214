"""The step of a pass that keeps photos waiting for the raters."""

import math
from collections.abc import Callable, Iterable, Iterator

import workbench
from workbench.selection.budget import allowance
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.queue import offered, waiting
from workbench.store.splits import census, training_labels
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted

CHECKS_FROM = 40
"""Training labels. A check tests the model of its day, so earlier ones would be worth less."""


def refill(project: Project, labels: Labels, send: Callable[[], Iterable[str]]) -> Iterator[str]:
    pending = len(waiting(project, labels))
    wanted = project.settings.jobs.queue - pending
    taken = labels.answered | {row["photo_id"] for row in offered(project)}
    if not wanted or census(project).grouped <= len(taken):
        return
    if not (count := int(min(wanted, allowance(project, labels, pending)))):
        yield "The label budget is spent, so the queue is not refilled."
        return
    checks, problem = [], None
    if len(training_labels(project, labels)) >= CHECKS_FROM:
        from workbench.selection.checks import pick_due_checks

        try:
            checks = pick_due_checks(project, math.ceil(count / 2)).photos
        except WorkbenchError as error:
            problem = error  # A mistyped design must not leave the raters without work.
    picked = workbench.pick(project, count - len(checks)).photos if len(checks) < count else []
    if checks:
        yield f"Drew {counted(len(checks), 'check')} for the summaries."
    if picked:
        yield f"Picked {counted(len(picked), 'photo')}."
    if checks or picked:
        yield from send()
    if problem:
        raise problem
