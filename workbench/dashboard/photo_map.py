"""The map of the embedding space, with similar-photo search."""

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st
from sklearn.decomposition import PCA

import workbench
from active_learning.arrays import at_most
from workbench.backbones.features import features_of
from workbench.backbones.spec import stock_encoder
from workbench.dashboard.widgets import READ_ONLY, download, gallery, may_write
from workbench.labels.answers import Labels
from workbench.photos.catalogue import all_photos
from workbench.project.folder import Project
from workbench.reporting.figures import Figure, by_class
from workbench.reporting.records import file_name

MOST_POINTS, SIMILAR, SENT = 2000, 7, 10
UNGRADED = "not graded"


@st.cache_data(max_entries=4, show_spinner=False)
def _positions(_project: Project, described: str, keys: tuple[str, ...]) -> dict[str, list[float]]:
    wanted = set(keys)
    photos = [photo for photo in all_photos(_project) if photo.key in wanted]
    embedded = features_of(_project, stock_encoder(_project), photos)
    plane = PCA(2, random_state=0).fit_transform(embedded.space.index.vectors)
    return {photo.id: place for photo, place in zip(embedded.photos, plane.tolist(), strict=True)}


def map_page(project: Project) -> None:
    everyone, labels, scale = all_photos(project), Labels(project).of, project.scale
    if len(everyone) < 3:
        st.info("The map needs photos. Run `workbench add FOLDER`.")
        return
    shown = [everyone[row] for row in at_most(np.arange(len(everyone)), MOST_POINTS)]
    places = _positions(project, stock_encoder(project).as_json(), tuple(p.key for p in shown))
    grades = {p.id: scale.classes[labels[p.id]] if p.id in labels else UNGRADED for p in everyone}
    table = pd.DataFrame(
        {
            "Photo": file_name(p),
            "Class": grades[p.id],
            "Graded": p.id in labels,
            "x": places[p.id][0],
            "y": places[p.id][1],
            "id": p.id,
        }
        for p in shown
        if p.id in places
    ).sort_values("Graded")
    chart = (
        alt.Chart(table, height=420)
        .mark_circle(size=60)
        .encode(
            alt.X("x:Q", axis=None),
            alt.Y("y:Q", axis=None),
            color=alt.when("datum.Graded").then(by_class(scale)).otherwise(alt.value("#ccc")),
            tooltip=["Photo:N", "Class:N"],
        )
    )
    clicked = st.altair_chart(
        chart.add_params(alt.selection_point("photo", fields=["id"])),
        width="stretch",
        on_select="rerun",
    )
    st.caption(
        f"{len(table):,} of {len(everyone):,} photos; alike ones lie together, "
        "and grey ones have no grade. Click one."
    )
    download(Figure("Map", "", table))

    typed = st.text_input("Or find a photo by its file name").strip().casefold()
    ids = [point["id"] for point in clicked.selection.get("photo", [])]
    chosen = next(
        (p for p in everyone if (typed in file_name(p).casefold() if typed else p.id in ids)), None
    )
    if not chosen:
        if typed:
            st.info("No file name has that in it.")
        return
    st.subheader("This photo, and those most like it", anchor=False)
    gallery(project, [chosen, *workbench.similar(project, chosen.id, SIMILAR)], grades)
    if st.button("Send more like this one", disabled=not may_write()) and may_write():
        sent = len(workbench.pick_similar(project, chosen.id, SENT).photos)
        st.success(
            f"{sent} photos were added to the queue. The next sync sends them to the raters."
        )
    if not may_write():
        st.caption(READ_ONLY)
