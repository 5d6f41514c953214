"""Projects with no pictures, for tests of tables."""

import workbench
from workbench.store.photo_files import set_sources, store_files

CLASSES = list("01234")


def paper_project(folder, paths=("day1/a.jpg", "day1/b.jpg", "day1/c.jpg"), **options):
    """Its photos are rows in the database, named by their paths, which is all that tables need."""
    project = workbench.init(folder / "project", **options or {"classes": CLASSES})
    shared = {"size": 1, "modified": 0, "problem": None, "orientation": 1, "thumbnail": "00"}
    shared |= {"taken": None, "camera": None, "sharpness": 1, "brightness": 0.5}
    files = [{"path": str(folder / "photos" / p), "id": f"#{p}", "hash": f"#{p}"} for p in paths]
    store_files(project, [shared | file for file in files])
    set_sources(project, {str(folder / "photos"): False})
    return project


def load(project, text, name="grades.csv", **options):
    path = project.folder.parent / name
    path.write_text(text)
    return workbench.import_labels(project, path, **options)
