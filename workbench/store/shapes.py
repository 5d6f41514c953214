"""The upright width and height of marked photos, kept so that marks outlive an unplugged drive."""

from collections.abc import Mapping

from workbench.store.project import Project


def known_shapes(project: Project) -> dict[str, tuple[int, int]]:
    """By photo key."""
    return {
        key: (width, height) for key, width, height in project.db.execute("SELECT * FROM shapes")
    }


def add_shapes(project: Project, shapes: Mapping[str, tuple[int, int]]) -> None:
    with project.transaction():
        rows = [(key, *shape) for key, shape in shapes.items()]
        project.db.executemany("REPLACE INTO shapes VALUES (?, ?, ?)", rows)
