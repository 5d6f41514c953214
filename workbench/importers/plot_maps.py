"""A table with no file column, which describes photos through the columns that it shares."""

import re
from collections.abc import Collection
from pathlib import Path

from exporters.runtime.preprocess import is_photo
from workbench.importers.dates import read_dates
from workbench.importers.headers import Columns
from workbench.importers.tables import BLANKS, FORMULA_ERROR, Row, Table, open_table
from workbench.store.columns import Cells, PlotMap, join_key, photo_columns
from workbench.store.given_tables import Options
from workbench.store.project import Project
from workbench.store.scales import plain
from workbench.support.errors import WorkbenchError, listed
from workbench.support.formatting import counted


def read_plot_map(
    project: Project, path: Path, options: Options, known: Collection[str]
) -> tuple[PlotMap, list[str]]:
    """`known` are the columns that photos have. Returns the map, and notes."""
    wanted = {plain(title) for title in options.join_on or known}

    def fits(titles: list[str]) -> bool:
        return not wanted.isdisjoint(map(plain, titles))

    shared = f" ({', '.join(options.join_on or known)})" if wanted else ""
    expected = (
        "a `file` column (or name one with --file-column) or, for a plot map, a column that the "
        f"photos have{shared}"
    )
    table = open_table(path, fits, expected, options.sheet)
    for title, text in table.rows[0].titled.items() if table.rows else []:
        if is_photo(text):
            raise WorkbenchError(
                f'If `{title}` in {path} names photos, pass --file-column "{title}".'
            )
    table.read_roles(Columns(options.columns), ["date"])
    read_dates(path, [row for row in table.rows if plain(row.cells.get("date", "")) not in BLANKS])
    keys = [title for title in table.titles if plain(title) in wanted]
    lacking = wanted - {plain(key) for key in keys}.intersection(map(plain, known))
    if options.join_on and lacking:
        raise WorkbenchError(
            f"{path} and the photos must both have `{min(lacking)}` to join on it."
        )
    rows: dict[tuple[str, ...], tuple[Row, Cells]] = {}
    conflicts = []
    for row in table.rows:
        cells = {title: text for title, text in users_cells(table, row).items() if text}
        if all(key := join_key(cells, keys)):
            first, earlier = rows.setdefault(key, (row, cells))
            if any(earlier.get(t) != cells.get(t) for t in table.titles if t not in keys):
                conflicts.append(f"rows {first.place} and {row.place}: {', '.join(key)}")
    if conflicts:
        raise WorkbenchError(
            f"{path} is joined on `{'` and `'.join(keys)}`, so it needs one row for each. Give the "
            f"photos the columns that tell these apart:{listed(conflicts)}"
        )
    plot_map = PlotMap(project.stored_path(path), keys, [cells for _, cells in rows.values()])
    return plot_map, table.notes


def users_cells(table: Table, row: Row) -> Cells:
    """With dates as ISO, and a blank for each way of writing that a value is missing."""
    cells = {title: _cleaned(text) for title, text in row.titled.items()}
    for title in table.titles_of("date"):
        if cells.get(title):
            cells[title] = row.cells["date"]
    return cells


def _cleaned(text: str) -> str:
    if plain(text) in BLANKS or FORMULA_ERROR.fullmatch(text):
        return ""
    return re.sub(r"^(\d+)\.0$", r"\1", " ".join(text.split()))


def coverage(project: Project, plot_map: PlotMap) -> str:
    """Says how many photos the map reaches."""
    titles = [plain(key) for key in plot_map.keys]
    rows = {join_key(row, plot_map.keys) for row in plot_map.rows}
    keys = [
        join_key({plain(title): text for title, text in cells.items()}, titles)
        for cells in photo_columns(project, as_given=True).values()
    ]
    missing = [key for key in keys if key not in rows]
    joined = f"Joined it on `{'` and `'.join(plot_map.keys)}` to "
    joined += f"{counted(len(keys) - len(missing), 'photo')}."
    if not missing:
        return joined
    values = sorted({", ".join(part or "(blank)" for part in key) for key in missing})
    return f"{joined} It has no row for the other {len(missing)}:{listed(values)}"
