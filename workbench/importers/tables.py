"""Reads a table about photos as people save it."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ftfy import guess_bytes
from python_calamine import CalamineError, CalamineWorkbook

from workbench.store.scales import plain
from workbench.support.errors import WorkbenchError, listed

MAX_BYTES = 200 * 2**20
HEADER_WITHIN = 50
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "-", "?")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
# A column's own name, then what else people call it.
NAMES = {
    "file": ("file", "filename", "file name", "path", "photo", "image"),
    "label": ("label", "grade", "class", "severity", "score", "stage"),
    "group": ("group", "plant", "plant id", "group id"),
    "date": ("date",),
    "site": ("site",),
    "model": ("model", "model id"),
    "ms": ("ms", "latency", "latency ms", "latency (ms)", "milliseconds"),
}


@dataclass(frozen=True)
class Row:
    number: int
    cells: dict[str, str]
    titled: dict[str, str] = field(default_factory=dict)
    """Every cell, by its column's title."""


def check_file(path: Path) -> None:
    if not path.is_file():
        raise WorkbenchError(f"{path} is not a file. Check its name.")
    if path.stat().st_size > MAX_BYTES:
        raise WorkbenchError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB. Split it.")


def read_table(path: Path, any_of: Sequence[str], key: str = "file") -> list[Row]:
    """The rows below the first header that has `key` and at least one of the other columns."""
    check_file(path)
    try:
        for grid in _grids(path):
            for number, header in zip(range(1, HEADER_WITHIN), grid, strict=False):
                columns = _columns(path, header, [key, *any_of])
                if key in columns and len(columns) > 1:
                    return _rows(path, grid, header, columns, number + 1)
    except (csv.Error, CalamineError) as error:
        raise WorkbenchError(f"{path} cannot be read as a table: {error}") from None
    raise WorkbenchError(
        f"{path} must have a header row with the columns `{key}` and `{'` or `'.join(any_of)}`."
    )


def _grids(path: Path) -> Iterator[Iterator[list[str]]]:
    """Each way to read the file: a workbook's sheets, or text split at each separator."""
    if path.suffix.lower() in SPREADSHEETS:
        book = CalamineWorkbook.from_path(path)
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            yield ([_cell_text(cell) for cell in row] for row in sheet)
        return
    text = guess_bytes(path.read_bytes())[0].removeprefix("\N{BYTE ORDER MARK}")
    for separator in ",;\t|":
        yield csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _cell_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _columns(path: Path, header: list[str], wanted: Sequence[str]) -> dict[str, int]:
    titles = [plain(title) for title in header]
    columns = {}
    for column in wanted:
        if name := next((name for name in NAMES[column] if name in titles), None):
            if titles.count(name) > 1:
                raise WorkbenchError(f"{path} has two `{name}` columns. Keep one.")
            columns[column] = titles.index(name)
    return columns


def _rows(
    path: Path, grid: Iterator[list[str]], header: list[str], columns: dict[str, int], first: int
) -> list[Row]:
    rows, broken = [], []
    for number, line in enumerate(grid, first):
        cells = {
            name: _unescaped(line[at]) if at < len(line) else "" for name, at in columns.items()
        }
        if any(cell.strip() for cell in line[len(header) :]):
            broken.append(f"row {number} has more cells than the header; quote text with commas")
        elif any("\n" in cell for cell in cells.values()):
            broken.append(f"row {number} has a line break in a cell, or a quote that is not closed")
        elif line != header and any(cells.values()):
            titled = {t.strip(): _unescaped(c) for t, c in zip(header, line, strict=False) if t}
            rows.append(Row(number, cells, titled))
    if broken:
        raise WorkbenchError(f"Correct {path}:{listed(broken)}")
    return rows


def _unescaped(cell: str) -> str:
    """Undoes the apostrophe that our own exports put before text that looks like a formula."""
    cell = cell.strip()
    return cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell
