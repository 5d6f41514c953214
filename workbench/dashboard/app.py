"""The dashboard's entry point. WORKBENCH_PROJECT names the project."""

import os
from collections.abc import Callable
from functools import partial

import streamlit as st

import workbench
from workbench.dashboard import heat_maps, photo_map, sections

PAGES = {
    "Budget": sections.budget_page,
    "Model": sections.model_page,
    "Queue": sections.queue_page,
    "Map": photo_map.map_page,
    "Heat maps": heat_maps.heat_page,
    "Raters": sections.raters_page,
    "Severity": sections.severity_page,
    "Studies": sections.studies_page,
    "History": sections.history_page,
}


def _render(title: str, page: Callable[[workbench.Project], None]) -> None:
    st.title(title, anchor=False)
    try:
        page(workbench.Project(os.environ.get("WORKBENCH_PROJECT", "."), may_embed=False))
    except workbench.WorkbenchError as error:
        st.warning("This page cannot be shown yet.")
        st.text(str(error))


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
