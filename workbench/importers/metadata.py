"""The tables of `add`, which give photos their plant, date, site and the user's own columns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.importers.dates import read_dates
from workbench.importers.headers import NO_COLUMN, Columns
from workbench.importers.matching import FileNames, Match
from workbench.importers.plants import NO_VALUE, check_plants, plant_id
from workbench.importers.plot_maps import coverage, read_plot_map, users_cells
from workbench.importers.tables import FORMULA_ERROR, NoHeader, Row, Table, open_table
from workbench.store.columns import (
    Cells,
    PlotMap,
    column_names,
    given_columns,
    photo_columns,
    set_columns,
    set_plot_map,
)
from workbench.store.given_tables import GivenTable, Options, given_tables, remember_table
from workbench.store.photos import all_photos, set_details
from workbench.store.project import Project
from workbench.store.scales import plain
from workbench.support.errors import WorkbenchError, listed

FIELDS = {"group": "plant", "date": "date", "site": "site"}
NO_PLANT_IDS = (
    "Photos without a plant id were grouped by order, time and likeness. That misses some "
    "repeat shots of a plant, which makes accuracy look better than it is. If plants were "
    "photographed more than once, run `add` again with --table and a `plant` column."
)


@dataclass(frozen=True)
class Details:
    """A table that has been read: one with a row for each photo, or a plot map."""

    given: GivenTable
    content: Table | PlotMap
    notes: list[str]
    fresh: bool
    """Given or edited just now, so that it corrects what photos have. Others only fill gaps."""
    again: bool = False
    """Whether an earlier version was read. A cell that has been emptied then clears its value."""


def read(path: Path, options: Options) -> Table:
    """A table with a row for each photo."""
    columns = Columns(options.columns)
    table = open_table(
        path,
        lambda titles: bool(columns.candidates("file", titles)),
        f"the column `{options.columns.get('file', 'file')}`",
        options.sheet,
    )
    table.read_roles(columns, ["file", *FIELDS])
    for row in table.rows:
        for role in FIELDS.keys() & row.cells.keys():
            if plain(row.cells[role]) in NO_VALUE:
                row.cells[role] = ""
        if "group" in row.cells or plain(options.columns.get("group", "")) == NO_COLUMN:
            row.cells["group"] = plant_id(row.cells.get("group", ""))
    read_dates(path, [row for row in table.rows if row.cells.get("date")])
    return table


def read_given(project: Project, paths: Sequence[Path], options: Options) -> list[Details]:
    """Tables of photos come first, since a plot map is joined on the columns that they bring.

    A table that was given before keeps its options, unless others are given.
    """
    earlier = {table.path: table.options for table in given_tables(project)}
    found: list[Details] = []
    maps = []
    for path in paths:
        name, own = project.stored_path(path), options
        if name in earlier and replace(options, folders=[]) == Options():
            own = replace(earlier[name], folders=options.folders or earlier[name].folders)
        try:
            found.append(_photo_table(project, name, own, fresh=True, again=name in earlier))
        except NoHeader:
            maps.append((name, own))
    if options.columns.get("file") and not found:
        read(paths[0], options)  # Raises, with the titles that there are.
    for name, own in maps:
        found.append(_plot_map(project, name, own, found))
    return found


def edited_tables(project: Project) -> list[GivenTable]:
    return [
        table
        for table in given_tables(project)
        if (path := project.folder / table.path).is_file()
        and path.stat().st_mtime_ns != table.modified
    ]


def apply_earlier(project: Project, but: Iterable[Details]) -> list[str]:
    """Reads the tables that were given before, for new photos and edits. Returns notes.

    Their faults must not keep photos out, so they become notes too.
    """
    skipped, edited, notes = {one.given.path for one in but}, edited_tables(project), []
    # The newest of the unchanged tables fills a gap first, and the edited ones have the last word.
    unchanged = [table for table in reversed(given_tables(project)) if table not in edited]
    for table in [*unchanged, *edited]:
        if table.path in skipped or not (project.folder / table.path).is_file():
            continue
        try:
            try:
                details = _photo_table(project, table.path, table.options, table in edited, True)
            except NoHeader:
                if table not in edited:
                    continue
                details = _plot_map(project, table.path, table.options, [])
            said = apply(project, details)
            notes += said if details.fresh else said[len(details.notes) :]
        except WorkbenchError as error:
            remember_table(project, replace(table, modified=_modified(project, table.path)))
            notes.append(f"{table.path} was not used. {error}")
    return notes


def check(project: Project, details: Details, names: FileNames) -> tuple[list[Match], list[str]]:
    """Raises if the table cannot be used. Returns its matches, and the rows that have none."""
    if isinstance(table := details.content, PlotMap):
        return [], []
    options = details.given.options
    rows = [row for row in table.rows if row.cells["file"]]
    matched, unmatched = names.match(rows, table.path.parent, options.folders)
    if not matched and not details.again:
        raise WorkbenchError(f"No row of {table.path} names a photo:{listed(unmatched)}")
    first: dict[tuple[str, str], tuple[Row, str]] = {}
    conflicts = []
    for row, path, _ in matched:
        for role in FIELDS:
            if value := plain(row.cells.get(role, "")):
                earlier, its_value = first.setdefault((path, role), (row, value))
                if its_value != value:
                    conflicts.append(f"rows {earlier.place} and {row.place}: {role} of {path}")
    if conflicts:
        raise WorkbenchError(f"Rows of {table.path} disagree:{listed(conflicts)}")
    if "group" not in options.columns and details.fresh:
        check_plants(table, rows)
    return matched, unmatched


def apply(project: Project, details: Details) -> list[str]:
    """Stores the table's values, or none of them. Returns notes."""
    matched, unmatched = check(project, details, FileNames(project))
    notes = list(details.notes)
    with project.transaction():
        if details.fresh:
            remember_table(project, details.given)
        if isinstance(details.content, PlotMap):
            set_plot_map(project, details.content)
            return [*notes, coverage(project, details.content)]
        _store(project, details, details.content, matched)
    if unmatched:
        notes.append(f"Rows of {details.content.path} that were not used:{listed(unmatched)}")
    return notes


def _store(project: Project, details: Details, table: Table, matched: list[Match]) -> None:
    photos = {photo.id: photo for photo in all_photos(project, with_removed=True)}
    sites = {plain(photo.site): photo.site for photo in photos.values() if photo.site}
    had, file_titles = given_columns(project), table.titles_of("file")
    no_plants = plain(details.given.options.columns.get("group", "")) == NO_COLUMN
    fields: dict[str, Cells] = defaultdict(dict)
    columns: dict[str, Cells] = defaultdict(dict)

    def take(into: Cells, name: str, value: str, present: bool) -> None:
        if value and (details.fresh or not present):
            into[name] = value
        elif details.fresh and (details.again or (name == "plant" and no_plants)):
            into.setdefault(name, "")

    for row, _, key in matched:
        if site := row.cells.get("site"):  # The first spelling of a site stands for the others.
            row.cells["site"] = sites.setdefault(plain(site), site)
        for role in FIELDS.keys() & row.cells.keys():
            present = bool(getattr(photos[key], FIELDS[role]))
            take(fields[key], FIELDS[role], row.cells[role], present)
        titles = {plain(title) for title in had.get(key, {})}
        for title, text in users_cells(table, row).items():
            if title not in file_titles:
                take(columns[key], title, text, plain(title) in titles)
    set_details(project, [(photos[key], values) for key, values in fields.items()])
    set_columns(project, columns)


def _photo_table(
    project: Project, name: str, options: Options, fresh: bool, again: bool
) -> Details:
    table = read(project.folder / name, options)
    used = {title for role in ("file", *FIELDS) for title in table.titles_of(role)}
    others = [title for title in table.titles if title not in used]
    notes = table.notes
    if others:
        notes.append(f"Kept its other columns: {', '.join(others)}.")
    for title in others:
        notes += _doubts(title, {row.titled.get(title, "") for row in table.rows})
    given = GivenTable(name, _modified(project, name), options)
    return Details(given, table, notes, fresh, again)


def _doubts(title: str, values: set[str]) -> list[str]:
    """The user's own values are kept as they are, since Aa and AA may be two genotypes."""
    notes = []
    if broken := sorted(filter(FORMULA_ERROR.fullmatch, values)):
        notes.append(f"`{title}` has broken formulas ({broken[0]}), which were left blank.")
    spellings: dict[str, str] = {}
    for value in sorted(values):
        if (other := spellings.setdefault(value.casefold(), value)) != value:
            return [*notes, f"`{title}` has both {other!r} and {value!r}, which count as two."]
    return notes


def _plot_map(project: Project, name: str, options: Options, beside: list[Details]) -> Details:
    known = column_names(photo_columns(project, with_maps=False))
    for table in (one.content for one in beside if isinstance(one.content, Table)):
        known += [title for title in table.titles if title not in table.titles_of("file")]
        known += [FIELDS[role] for role in FIELDS if table.titles_of(role)]
    if "date" not in known and options.folders:
        known.append("date")  # The photos that are being added may bring theirs.
    plot_map, notes = read_plot_map(project, project.folder / name, options, dict.fromkeys(known))
    return Details(GivenTable(name, _modified(project, name), options), plot_map, notes, True)


def _modified(project: Project, name: str) -> int:
    return (project.folder / name).stat().st_mtime_ns
