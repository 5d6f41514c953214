"""The latest result of each study, kept in `reports/` for the dashboard and the report."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from workbench.store.project import Project
from workbench.support.errors import WorkbenchError
from workbench.support.files import write_whole


def _file(project: Project, kind: type) -> Path:
    return project.folder / "reports" / f"{kind.__name__.lower()}.json"


def save[Study](project: Project, result: Study) -> Study:
    write_whole(_file(project, type(result)), TypeAdapter(type(result)).dump_json(result))
    return result


def latest[Study](project: Project, kind: type[Study]) -> Study | None:
    path = _file(project, kind)
    if not path.exists():
        return None
    try:
        return TypeAdapter(kind).validate_json(path.read_bytes())
    except ValidationError:
        raise WorkbenchError(f"{path} is damaged. Delete it, and run that study again.") from None
