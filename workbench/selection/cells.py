"""Splits photos into cells by the values of some columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from active_learning.arrays import Bools, Ints
from workbench.store.columns import column_names, identifier
from workbench.store.scales import plain
from workbench.support.errors import WorkbenchError


@dataclass(frozen=True)
class Split:
    columns: list[str]
    of: Ints
    """Each photo's cell."""
    values: list[tuple[str, ...]]
    """Each cell's values, in natural order. A missing one is empty."""

    @property
    def whole(self) -> Bools:
        """The photos that have a value in every column."""
        return np.array([all(values) for values in self.values], bool)[self.of]

    def rows(self, kept: Bools) -> Split:
        """Without the other photos, and the cells that this empties."""
        left, of = np.unique(self.of[kept], return_inverse=True)
        return Split(self.columns, of, [self.values[cell] for cell in left])


class Columns:
    """The columns of some photos. Names and values match however they were capitalised."""

    def __init__(self, cells: Mapping[str, dict[str, str]], ids: Sequence[str]) -> None:
        self.names = column_names(cells)
        self._rows = [cells.get(key, {}) for key in ids]
        self._coded: dict[str, tuple[Ints, list[str]]] = {}

    def find(self, name: str) -> str | None:
        titles = {"group": "plant"} if "plant" in self.names else {}
        return (titles | {plain(title): title for title in self.names}).get(plain(name))

    def title(self, name: str) -> str:
        if found := self.find(name):
            return found
        have = f"They have {', '.join(self.names)}." if self.names else "They have none yet."
        raise WorkbenchError(
            f"The photos have no column {name!r}. {have} "
            "To add columns, run `workbench add --table FILE`."
        )

    def split(self, names: Sequence[str]) -> Split:
        titles = list(dict.fromkeys(self.title(name) for name in names))
        of = np.zeros(len(self._rows), int)
        for title in titles:
            codes, values = self._codes(title)
            of = np.unique(of * len(values) + codes, return_inverse=True)[1]
        firsts = np.unique(of, return_index=True)[1]
        coded = [self._codes(title) for title in titles]
        cells = [tuple(values[codes[row]] for codes, values in coded) for row in firsts]
        return Split(titles, of, cells)

    def _codes(self, title: str) -> tuple[Ints, list[str]]:
        if title not in self._coded:
            texts = [row.get(title, "") for row in self._rows]
            same = {text: identifier(text) for text in dict.fromkeys(texts)}
            spelt = {name: text for text, name in reversed(same.items())}
            order = {name: place for place, name in enumerate(sorted(spelt, key=_natural))}
            codes = np.array([order[same[text]] for text in texts], int)
            self._coded[title] = codes, [spelt[name] for name in order]
        return self._coded[title]


def as_names(columns: str | Sequence[str]) -> list[str]:
    """From "treatment,date", or from a list."""
    names = columns.split(",") if isinstance(columns, str) else columns
    return [name.strip() for name in names if name.strip()]


def _natural(text: str) -> tuple[bool, str]:
    """Plot 2 comes before plot 10, and a missing value last."""
    return not text, re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)
