"""What the dashboard looks up: photos by name, and whether anything has changed."""

from workbench.store.project import SETTINGS_FILE, Project


def photo_paths(project: Project) -> list[tuple[str, str]]:
    """Each file's path and photo id, without the photos that were removed."""
    rows = project.db.execute(
        "SELECT path, photo_id FROM files JOIN photos ON photos.id = photo_id WHERE NOT removed"
    )
    return [(path, photo_id) for path, photo_id in rows]


def revision(project: Project) -> tuple[object, ...]:
    """Differs once there is news. It is asked for every few seconds, so it scans no table."""
    tables = ("answers", "photos", "picks", "reviews", "models", "passes")
    newest = [
        project.db.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0] for table in tables
    ]
    choices = [project.recall(key) for key in ("model", "pinned", "miss cost")]
    return (*newest, *choices, (project.folder / SETTINGS_FILE).stat().st_mtime_ns)
