"""The dashboard's entry point. WORKBENCH_PROJECT names the project."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from workbench.dashboard import examples, overview, photo_map, sections
from workbench.dashboard.controls import open_project
from workbench.dashboard.widgets import guarded, literal
from workbench.reports.markup import render
from workbench.store.listings import revision
from workbench.store.project import Project

PAGES = {
    "Budget": overview.budget_page,
    "Model": sections.model_page,
    "Queue": sections.queue_page,
    "Map": photo_map.map_page,
    "Disagreements": examples.disagreements_page,
    "Heat maps": examples.heat_page,
    "Raters": sections.raters_page,
    "Severity": sections.severity_page,
    "Studies": sections.studies_page,
    "History": sections.history_page,
}
# These follow the project. The others are slow to draw, or would move photos under the pointer.
LIVE = ("Budget", "Model", "Queue", "Map", "Raters", "History")
POLL_SECONDS = 3


@st.fragment(run_every=POLL_SECONDS)
def _follow(drawn: tuple[object, ...]) -> None:
    with guarded():
        if revision(open_project()) != drawn:
            st.rerun()


def _render(title: str, page: Callable[[Project], None]) -> None:
    st.html(f"<style>{render('dashboard.css')}</style>")
    st.title(title, anchor=False)
    with guarded():
        project = open_project()
        drawn = revision(project)
        with st.container(), guarded():
            page(project)
        st.caption(literal(f"Run commands in {project.folder}"))
        if title in LIVE:
            _follow(drawn)


def main() -> None:
    st.set_page_config("Severity Workbench", layout="wide")
    found = [
        st.Page(
            partial(_render, title, page), title=title, url_path=title.lower().replace(" ", "-")
        )
        for title, page in PAGES.items()
    ]
    st.navigation(found, position="top").run()


if __name__ == "__main__":
    main()
