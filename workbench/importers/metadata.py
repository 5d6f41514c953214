"""The table that gives photos their plant, date and site."""

from dataclasses import dataclass
from pathlib import Path

from workbench.importers.dates import read_dates
from workbench.importers.matching import FileNames
from workbench.importers.tables import BLANKS, NAMES, Row, read_table
from workbench.store.columns import set_columns
from workbench.store.photos import all_photos
from workbench.store.project import Project
from workbench.store.scales import plain
from workbench.support.errors import WorkbenchError, listed

COLUMNS = {"group": "plant", "date": "date", "site": "site"}
NO_VALUE = (*BLANKS, "none", "unknown")
NO_PLANT_IDS = (
    "Photos without a plant id were grouped by order, time and likeness. That misses some "
    "repeat shots of a plant, which makes accuracy look better than it is. If plants were "
    "photographed more than once, run `add` again with --table and a `group` column."
)


@dataclass(frozen=True)
class Details:
    path: Path
    rows: list[Row]
    modified: int


def read(path: Path) -> Details:
    rows = read_table(path, any_of=tuple(COLUMNS))
    for row in rows:
        row.cells.update({k: "" for k in COLUMNS if plain(row.cells.get(k, "")) in NO_VALUE})
        row.cells["group"] = plain(row.cells["group"])
    read_dates(path, [row for row in rows if row.cells["date"]])
    return Details(path, rows, path.stat().st_mtime_ns)


def remembered(project: Project) -> dict[Path, bool]:
    """The tables given so far that still exist, oldest first, and whether each has changed."""
    known = {project.folder / name: at for name, at in (project.recall("tables") or {}).items()}
    return {path: path.stat().st_mtime_ns != at for path, at in known.items() if path.is_file()}


def apply(project: Project, details: Details) -> list[str]:
    """Stores the table's values, or none of them. Returns notes on rows that match no photo."""
    matched, unmatched = FileNames(project).match(details.rows, details.path.parent)
    tables, name = project.recall("tables") or {}, project.stored_path(details.path)
    if not matched and name not in tables:
        raise WorkbenchError(f"No row of {details.path} names a photo:{listed(unmatched)}")
    first: dict[tuple[str, str], Row] = {}
    conflicts = []
    sites = {plain(photo.site): photo.site for photo in all_photos(project) if photo.site}
    for row in details.rows:  # The first spelling of a site stands for the others.
        row.cells["site"] = sites.setdefault(plain(row.cells["site"]), row.cells["site"])
    with project.transaction():
        for row, path, photo_id in matched:
            for column, field in COLUMNS.items():
                if not (value := row.cells[column]):
                    continue
                earlier = first.setdefault((path, column), row)
                if earlier.cells[column] != value:
                    conflicts.append(f"rows {earlier.number} and {row.number}: {column} of {path}")
                changed = project.db.execute(
                    f"UPDATE photos SET {field} = ?1 WHERE id = ?2 AND {field} IS NOT ?1",
                    [value, photo_id],
                )
                if changed.rowcount and column == "group":
                    project.remember("regroup", True)
        own = {
            photo_id: {t: c for t, c in row.titled.items() if plain(t) not in NAMES["file"]}
            for row, _, photo_id in matched
        }
        set_columns(project, own)
        if conflicts:
            raise WorkbenchError(f"Rows of {details.path} disagree:{listed(conflicts)}")
        tables.pop(name, None)
        project.remember("tables", tables | {name: details.modified})
    return [f"Rows of {details.path} that were not used:{listed(unmatched)}"] if unmatched else []
