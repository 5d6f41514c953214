"""Whether the project's database is sound."""

from workbench.store.project import Project


def database_fault(project: Project) -> str | None:
    finding: str = project.db.execute("PRAGMA quick_check").fetchone()[0]
    return None if finding == "ok" else finding
