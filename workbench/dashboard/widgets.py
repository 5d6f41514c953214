"""Pieces that several pages use."""

from collections.abc import Iterable, Mapping, Sequence
from ipaddress import ip_address

import streamlit as st

from active_learning.arrays import Floats
from exporters.runtime.view import View
from workbench.reports.figures import Figure
from workbench.reports.records import file_name
from workbench.store.photos import Photo
from workbench.store.project import Project
from workbench.support.pictures import as_jpeg, as_seen, with_heat

THUMBNAIL_SIDE, PER_ROW = 400, 4
WHOLE = View((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
READ_ONLY = "This dashboard is open to other computers, so it changes nothing."


def may_write() -> bool:
    """Only a dashboard that is bound to loopback may change the project."""
    address = st.get_option("server.address") or "0.0.0.0"
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return bool(address == "localhost")


def show(figures: Iterable[Figure]) -> None:
    for figure in figures:
        st.subheader(figure.title, anchor=False)
        if figure.table is None:
            st.info(figure.caption)
            continue
        if figure.chart is None:
            st.dataframe(figure.table, hide_index=True)
        else:
            st.altair_chart(figure.chart, width="stretch")
        st.caption(figure.caption)
        download(figure)


def download(figure: Figure) -> None:
    st.download_button(
        "Download as CSV",
        figure.as_csv(),
        f"{figure.title}.csv",
        "text/csv",
        key=figure.title,
        on_click="ignore",
    )


def gallery(
    project: Project,
    photos: Sequence[Photo],
    notes: Mapping[str, str],
    heat: Mapping[str, Floats] | None = None,
    view: View = WHOLE,
) -> None:
    for start in range(0, len(photos), PER_ROW):
        for photo, column in zip(photos[start:], st.columns(PER_ROW), strict=False):
            if image := as_seen(photo.file(project), view, THUMBNAIL_SIDE):
                column.image(
                    as_jpeg(with_heat(image, heat[photo.id]) if heat else image), width="stretch"
                )
            # `text`, because captions are Markdown and these are the user's words.
            column.text(f"{file_name(photo)}\n{notes.get(photo.id, '')}")
