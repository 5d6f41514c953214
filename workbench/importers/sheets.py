"""Reads a file as grids of text: a workbook's sheets, or a text file split at each separator."""

import csv
import io
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from ftfy import guess_bytes
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from workbench.store.scales import plain
from workbench.support.errors import WorkbenchError

MAX_BYTES = 200 * 2**20
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
END = "\N{SYMBOL FOR END OF TEXT}"


class Grid(NamedTuple):
    sheet: str
    """Empty for a text file, of whose grids only one is right."""
    lines: Iterator[list[str]]
    hidden: bool = False


def check_file(path: Path) -> None:
    if not path.is_file():
        raise WorkbenchError(f"{path} is not a file. Check its name.")
    if path.stat().st_size > MAX_BYTES:
        raise WorkbenchError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB. Split it.")


def read_text(path: Path) -> str:
    check_file(path)
    return guess_bytes(path.read_bytes())[0].removeprefix("\N{BYTE ORDER MARK}")


def grids(path: Path, sheet: str | None = None) -> Iterator[Grid]:
    """A `sheet` that is asked for is the only one, and never counts as hidden."""
    check_file(path)
    if path.suffix.lower() not in WORKBOOKS:
        text = read_text(path)
        yield from (Grid("", _split(text, separator)) for separator in ",;\t|")
        return
    with closing(CalamineWorkbook.from_path(path)) as book:
        sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        chosen = [one for one in sheets if sheet is None or plain(one.name) == plain(sheet)]
        if not chosen:
            names = ", ".join(one.name for one in sheets)
            raise WorkbenchError(f"The sheet of {path} must be one of {names}; got {sheet!r}.")
        for one in chosen:
            hidden = sheet is None and one.visible != SheetVisibleEnum.Visible
            yield Grid(one.name, _sheet_lines(path, book, one.name), hidden)


def _split(text: str, separator: str) -> Iterator[list[str]]:
    # A quote that is never closed swallows the rest of the file, and the added last line with it.
    lines = chain(io.StringIO(text, newline=""), [END])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for number, line in enumerate(reader, 1):
        if line == [END]:
            return
        if line and line[-1].endswith(END):
            raise csv.Error(f"row {number} has a quote that is not closed")
        yield line


def _sheet_lines(path: Path, book: CalamineWorkbook, name: str) -> Iterator[list[str]]:
    keeps_merges = path.suffix.lower() != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=keeps_merges)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    lines = [[_as_text(value) for value in row] for row in values]
    fractions = any(isinstance(value, float) and 0 < value < 1 for row in values for value in row)
    if fractions and path.suffix.lower() in (".xlsx", ".xlsm"):
        for row, column, share in _percentages(path, name):
            lines[row][column] = f"{100 * share:.12g}%"
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if keeps_merges else []:
        rows = range(top, min(bottom + 1, len(lines)))
        columns = range(left, min(right + 1, len(lines[0]) if lines else 0))
        for row, column in product(rows, columns):
            lines[row][column] = lines[top][left]
    yield from lines


def _as_text(value: object) -> str:
    if isinstance(value, CellError):
        return value.value
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _percentages(path: Path, name: str) -> Iterator[tuple[int, int, float]]:
    """A cell that shows 12% holds 0.12. Only its format, which calamine omits, tells them apart."""
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        book[name].reset_dimensions()
        for cell in chain.from_iterable(book[name].iter_rows()):
            # A quoted or escaped sign is only decoration.
            shown = (cell.number_format or "").replace('"%"', "").replace("\\%", "")
            if isinstance(cell.value, int | float) and "%" in shown:
                yield cell.row - 1, cell.column - 1, cell.value
