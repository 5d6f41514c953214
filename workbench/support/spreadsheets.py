"""Writes rows as CSV, TSV or Excel. Text stays text: no spreadsheet runs it as a formula."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import BinaryIO

from workbench.support.errors import WorkbenchError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".txt", "")
EXCEL_ROWS = 1_048_576


def write_rows(file: BinaryIO, suffix: str, rows: Iterable[Sequence[object]]) -> None:
    """None and NaN leave a cell empty."""
    filled = ([None if _is_nan(cell) else cell for cell in row] for row in rows)
    if suffix == ".xlsx":
        _write_excel(file, list(filled))
    else:
        _write_text(file, "\t" if suffix == ".tsv" else ",", filled)


def _is_nan(cell: object) -> bool:
    return isinstance(cell, Real) and math.isnan(cell)


def _write_text(file: BinaryIO, separator: str, rows: Iterable[Sequence[object]]) -> None:
    from exporters.runtime.grading import as_text  # It brings NumPy, which `--help` does without.

    text = io.TextIOWrapper(file, "utf-8", "replace", newline="")
    try:
        csv.writer(text, delimiter=separator).writerows(map(as_text, row) for row in rows)
    finally:
        text.detach()


def _write_excel(file: BinaryIO, rows: Sequence[Sequence[object]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(rows) > EXCEL_ROWS:
        raise WorkbenchError(f"Excel holds {EXCEL_ROWS:,} rows; got {len(rows):,}. Write a .csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"

    def as_cell(value: object) -> object:
        if value is None or isinstance(value, Real):
            return value
        text = str(value).encode(errors="replace").decode()
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("?", text))
        cell.data_type = "s"
        return cell

    for row in rows:
        sheet.append([as_cell(value) for value in row])
    book.save(file)
