"""Which small model a Jetson gets, and when a new one is worth its minutes."""

from collections.abc import Iterator

from exporters.targets import TARGETS
from workbench.deployment.predicting import grades_of
from workbench.models.storing import load_model
from workbench.store.project import Project
from workbench.store.versions import SMALL, Version, version, versions

STUDENTS = "small model by teacher"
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
    if student := _student_of(project, current):
        return version(project, student)
    for one in reversed(versions(project)):
        if one.kind == SMALL:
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

    teacher, minutes = version(project), project.settings.jobs.heavy_minutes
    student = distil(project, minutes if heavy else min(minutes, QUICK_MINUTES), unattended=True)
    if student:
        with project.transaction():
            project.remember(
                STUDENTS, (project.recall(STUDENTS) or {}) | {str(teacher.id): student.id}
            )
        yield f"Distilled model {student.id} for the Jetson. {student.verdict}"


def _student_of(project: Project, teacher: Version) -> int | None:
    student: int | None = (project.recall(STUDENTS) or {}).get(str(teacher.id))
    return student


def _is_due(project: Project, heavy: bool) -> bool:
    current, small = version(project), small_model(project)
    if current.kind == SMALL or _student_of(project, current):
        return False
    if small is None or heavy or current.pinned:
        return True
    rolled_back = any(int(teacher) > current.id for teacher in project.recall(STUDENTS) or {})
    fewer, more = sorted((small.labels, current.labels))
    return rolled_back or more >= GROWTH * fewer
