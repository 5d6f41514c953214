"""Which small model a Jetson gets, and when a new one is worth its minutes."""

from collections.abc import Iterator

from exporters.targets import TARGETS
from workbench.deployment.predicting import grades_of
from workbench.models.storing import load_model
from workbench.store.project import Project
from workbench.store.splits import training_sample
from workbench.store.versions import SMALL, Version, version, versions
from workbench.support.errors import WorkbenchError

STUDENTS, UNFIT = "small model by teacher", "small models that learnt too little"
LEAST_LEARNT = 0.8
QUICK_MINUTES = 5
"""A quick pass keeps the next one waiting, and with it the raters' queue."""
GROWTH = 1.5
"""In training labels. Between these steps, heavy passes keep the small model up to date."""


def needs_small_model(project: Project) -> bool:
    return TARGETS[project.settings.jobs.target].is_jetson and bool(project.recall("model"))


def small_model(project: Project) -> Version | None:
    """The model in use if it is small; else its own student; else the newest that still fits."""
    current = version(project)
    if current.kind == SMALL:
        return current
    unfit = project.recall(UNFIT) or []
    if (student := _student_of(project, current)) and student not in unfit:
        return version(project, student)
    return _newest(project, unfit)


def _newest(project: Project, left_out: list[int]) -> Version | None:
    for one in reversed(versions(project)):
        if one.kind == SMALL and one.id not in left_out:
            names = grades_of(project, load_model(project, one.id)).classes
            return one if names == project.scale.classes else None
    return None


def keep_small_model(project: Project, heavy: bool = False) -> Iterator[str]:
    """Distils the model in use if that is due. The student is stored, and not put into use."""
    if needs_small_model(project) and _is_due(project, heavy):
        with project.lock("distil", wait=heavy):
            if _is_due(project, heavy):
                yield from _distil(project, heavy)


def _distil(project: Project, heavy: bool) -> Iterator[str]:
    from workbench.training.fitting import distil
    from workbench.training.students import JUDGED_ON, share_learnt

    teacher, minutes = version(project), project.settings.jobs.heavy_minutes
    student = distil(project, minutes if heavy else min(minutes, QUICK_MINUTES), unattended=True)
    if not student:
        return
    large, small = (load_model(project, one.id, cost=1) for one in (teacher, student))
    learnt = share_learnt(project, large, small, training_sample(project, JUDGED_ON))
    with project.transaction():
        project.remember(STUDENTS, (project.recall(STUDENTS) or {}) | {str(teacher.id): student.id})
        if learnt < LEAST_LEARNT:
            project.remember(UNFIT, [*(project.recall(UNFIT) or []), student.id])
    if learnt < LEAST_LEARNT:
        raise WorkbenchError(
            f"Small model {student.id} is not delivered: it has only about {learnt:.0%} of model "
            f"{teacher.id}'s accuracy. The next heavy pass tries again for `jobs.heavy_minutes`, "
            "or run `workbench train --small`."
        )
    yield f"Made model {student.id} for the Jetson. {student.verdict}"


def _student_of(project: Project, teacher: Version) -> int | None:
    student: int | None = (project.recall(STUDENTS) or {}).get(str(teacher.id))
    return student


def _is_due(project: Project, heavy: bool) -> bool:
    current = version(project)
    if current.kind == SMALL:
        return False
    if student := _student_of(project, current):
        return heavy and student in (project.recall(UNFIT) or [])
    last = _newest(project, [])
    if last is None or heavy or current.pinned:
        return True
    rolled_back = any(int(teacher) > current.id for teacher in project.recall(STUDENTS) or {})
    fewer, more = sorted((last.labels, current.labels))
    return rolled_back or more >= GROWTH * fewer
