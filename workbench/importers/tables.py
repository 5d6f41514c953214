"""Reads a table about photos as people save it."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError

from workbench.importers.headers import NO_COLUMN, Columns
from workbench.importers.sheets import Grid, grids
from workbench.importers.sheets import check_file as check_file
from workbench.store.scales import plain
from workbench.support.errors import WorkbenchError, listed

HEADER_WITHIN = 50
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "-", "?")
FORMULA_ERROR = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!)|Err:5\d\d")
JOINER = " / "


@dataclass(frozen=True)
class Row:
    number: int
    cells: dict[str, str]
    """By role, such as "file" or "label"."""
    titled: dict[str, str] = field(default_factory=dict)
    """Every cell, by its column's title."""
    sheet: str = ""
    """Where several were read."""

    @property
    def place(self) -> str:
        return f"{self.number} of {self.sheet!r}" if self.sheet else str(self.number)


@dataclass
class Sheet:
    name: str
    titles: list[str]
    rows: list[Row]
    roles: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    path: Path
    sheets: list[Sheet]
    unread: list[str]
    """Sheets that are hidden or have no fitting header."""

    @property
    def rows(self) -> list[Row]:
        return [row for sheet in self.sheets for row in sheet.rows]

    @property
    def titles(self) -> list[str]:
        return list(dict.fromkeys(title for sheet in self.sheets for title in sheet.titles))

    def titles_of(self, role: str) -> list[str]:
        return [title for sheet in self.sheets for title in sheet.roles.get(role, ())]

    def read_roles(self, columns: Columns, roles: Sequence[str]) -> None:
        """Fills each row's `cells`, for those of the roles that its sheet has."""
        for sheet in self.sheets:
            for role in roles:
                if titles := _only_candidate(self.path, sheet, columns, role):
                    sheet.roles[role] = titles
                    _fill(self.path, sheet.rows, role, titles)

    @property
    def notes(self) -> list[str]:
        notes = []
        for sheet in self.sheets:
            read = [f"{role} from `{'` and `'.join(ts)}`" for role, ts in sheet.roles.items()]
            where = f"sheet {sheet.name!r} of {self.path.name}" if sheet.name else self.path.name
            notes.append(f"Read {where}: {', '.join(read)}." if read else f"Read {where}.")
        if self.unread:
            notes.append(f"Sheets that were not read: {', '.join(self.unread)}.")
        return notes


class NoHeader(WorkbenchError):
    pass


def read_table(path: Path, any_of: Sequence[str], key: str = "file") -> list[Row]:
    """The rows below each header that has `key` and at least one of the other columns."""
    columns = Columns()

    def fits(titles: list[str]) -> bool:
        others = any(columns.candidates(role, titles) for role in any_of)
        return others and bool(columns.candidates(key, titles))

    table = open_table(path, fits, f"the columns `{key}` and `{'` or `'.join(any_of)}`")
    table.read_roles(columns, [key, *any_of])
    return table.rows


def open_table(
    path: Path, fits: Callable[[list[str]], bool], expected: str, sheet: str | None = None
) -> Table:
    """Reads every visible sheet, from below the first line that `fits` as its header."""
    sheets, unread, seen = [], [], list[list[str]]()
    try:
        for grid in grids(path, sheet):
            found = None if grid.hidden else _header(grid, fits, seen)
            if found:
                number, header = found
                rows = _rows(path, grid.lines, header, number + 1)
                sheets.append(Sheet(grid.sheet, list(filter(None, _titles(header))), rows))
                if not grid.sheet:
                    break
            elif grid.hidden or (grid.sheet and seen and seen[-1]):
                unread.append(f"{grid.sheet!r} ({'hidden' if grid.hidden else 'other columns'})")
    except (csv.Error, CalamineError) as error:
        raise WorkbenchError(f"{path} cannot be read as a table: {error}") from None
    if not sheets:
        likely = [
            title[:40] for title in max(seen, key=len, default=[])[:30] if title.isprintable()
        ]
        has = f"It has `{'`, `'.join(likely)}`." if likely else "It has none."
        hidden = f" Sheets that were not read: {', '.join(unread)}." if unread else ""
        raise NoHeader(f"{path} must have a header row with {expected}. {has}{hidden}")
    if len(sheets) > 1:
        for one in sheets:
            one.rows = [Row(row.number, {}, row.titled, one.name) for row in one.rows]
    return Table(path, sheets, unread)


def _header(
    grid: Grid, fits: Callable[[list[str]], bool], seen: list[list[str]]
) -> tuple[int, list[str]] | None:
    """Adds to `seen` the line that looks most like a header, for a message."""
    seen.append([])
    try:
        for number, line in enumerate(islice(grid.lines, HEADER_WITHIN), 1):
            titles = list(dict.fromkeys(filter(None, map(_title, line))))
            if len(titles) > 1 and fits(titles):
                return number, line
            seen[-1] = max(seen[-1], titles, key=len)
    except csv.Error:
        pass  # Quotes seldom pair up under the wrong separator.
    return None


def _title(cell: str) -> str:
    return " ".join(_unescaped(cell).split())


def _titles(header: list[str]) -> list[str]:
    """A title that comes again gets a number."""
    titles, taken = [], set[str]()
    for title in map(_title, header):
        unique, number = title, 1
        while title and plain(unique) in taken:
            number += 1
            unique = f"{title} ({number})"
        titles.append(unique)
        taken.add(plain(unique))
    return titles


def _rows(path: Path, lines: Iterator[list[str]], header: list[str], first: int) -> list[Row]:
    titles, rows, broken = _titles(header), [], []
    for number, line in enumerate(lines, first):
        if any(cell.strip() for cell in line[len(header) :]):
            broken.append(f"row {number} has more cells than the header; quote text with commas")
        padded = line + [""] * (len(header) - len(line))
        titled = {t: _unescaped(cell) for t, cell in zip(titles, padded, strict=False) if t}
        if line != header and any(titled.values()):
            rows.append(Row(number, {}, titled))
    if broken:
        raise WorkbenchError(f"Correct {path}:{listed(broken)}")
    return rows


def _only_candidate(path: Path, sheet: Sheet, columns: Columns, role: str) -> tuple[str, ...]:
    candidates = columns.candidates(role, sheet.titles)
    if not candidates and plain(columns.named.get(role, NO_COLUMN)) != NO_COLUMN:
        raise WorkbenchError(
            f"--{role}-column must be one of `{'`, `'.join(sheet.titles)}` in {path}; "
            f"got {columns.named[role]!r}."
        )
    contents = {tuple(row.titled[titles[0]] for row in sheet.rows) for titles in candidates}
    if len(contents) > 1:
        names = "` or `".join(titles[0] for titles in candidates)
        raise WorkbenchError(
            f"The {role} in {path} could be `{names}`. Name one with --{role}-column, or delete "
            "the other."
        )
    return candidates[0] if candidates else ()


def _fill(path: Path, rows: list[Row], role: str, titles: tuple[str, ...]) -> None:
    broken = []
    for row in rows:
        parts = [row.titled[title] for title in titles]
        for title, part in zip(titles, parts, strict=True):
            if FORMULA_ERROR.fullmatch(part):
                broken.append(f"row {row.place}: `{title}` is the broken formula {part}")
            elif "\n" in part:
                broken.append(f"row {row.place}: `{title}` has a line break, or a stray quote")
        incomplete = len(parts) > 1 and any(plain(part) in BLANKS for part in parts)
        row.cells[role] = "" if incomplete else JOINER.join(parts)
    if broken:
        raise WorkbenchError(f"Correct {path}:{listed(broken)}")


def _unescaped(cell: str) -> str:
    """Undoes the apostrophe that our own exports put before text that looks like a formula."""
    cell = cell.strip()
    return cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell
