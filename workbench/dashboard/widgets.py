"""Pieces that several pages use."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import streamlit as st

from workbench.analysis.status import status
from workbench.reports.figures import Figure
from workbench.reports.galleries import Card
from workbench.reports.markup import render
from workbench.reports.wording import next_step
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

EXPECTED = (WorkbenchError, OSError, sqlite3.Error)
MOST_ROWS = 500
COMMAND_OR_PUNCTUATION = re.compile(r"(`[^`\n]+`)|([!-/:-@\[-`{-~])")


def literal(text: str) -> str:
    """Markdown that shows the text as it is, but for commands in backticks."""
    return COMMAND_OR_PUNCTUATION.sub(lambda found: found[1] or f"\\{found[2]}", text)


@contextmanager
def guarded() -> Iterator[None]:
    """A part that fails says why, and the rest of the page is still drawn."""
    try:
        yield
    except EXPECTED as error:
        st.warning("This part cannot be shown.")
        st.text(str(error))


def not_yet(project: Project, why: str) -> None:
    """Names the step that works now, which need not be the one that fills this page."""
    st.info(literal(f"{why} {next_step(status(project))}"))


def show(figures: Iterable[Figure]) -> None:
    for figure in figures:
        st.subheader(literal(figure.title), anchor=False)
        words = literal(f"{figure.caption} {figure.hint}".strip())
        if figure.table is None:
            (st.error if figure.warning else st.info)(words)
            continue
        if figure.chart is None:
            _table(figure)
        else:
            st.altair_chart(figure.drawing, width="stretch")
        st.caption(words)
        if figure.chart is not None:
            with st.expander("The numbers"):  # A phone cannot hover over the chart.
                _table(figure)
        download(figure)


def _table(figure: Figure) -> None:
    st.html(render("table.html", table=figure.readable.head(MOST_ROWS)))
    if len(figure.readable) > MOST_ROWS:
        st.caption(f"These are the first {MOST_ROWS} rows. The CSV has them all.")


def download(figure: Figure) -> None:
    st.download_button(
        "Download as CSV",
        figure.as_csv(),
        f"{figure.title}.csv",
        "text/csv",
        key=f"download {figure.title}",
        on_click="ignore",
    )


def gallery(cards: Sequence[Card]) -> None:
    st.html(render("gallery.html", cards=cards))
