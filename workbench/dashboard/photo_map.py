"""The map of the embedding space, with similar-photo search."""

import altair as alt
import pandas as pd
import streamlit as st
from sklearn.decomposition import PCA

import workbench
from workbench.dashboard.widgets import READ_ONLY, download, gallery, may_write
from workbench.features.embedding import features_of
from workbench.features.spec import stock_encoder
from workbench.models.warming import PAGE_SAMPLE
from workbench.reports.figures import Figure, by_class
from workbench.reports.records import file_name, short_path
from workbench.store.answers import Labels
from workbench.store.photos import count_photos, photo_sample, photos_by_id
from workbench.store.project import Project

SIMILAR, SENT = 7, 10
UNGRADED = "not graded"


@st.cache_data(max_entries=4, show_spinner=False)
def _positions(_project: Project, described: str, keys: tuple[str, ...]) -> dict[str, list[float]]:
    photos = photos_by_id(_project, [key.split(":")[0] for key in keys])
    embedded = features_of(_project, stock_encoder(_project), photos)
    plane = PCA(2, svd_solver="randomized", random_state=0).fit_transform(embedded.space.sketches())
    return {photo.id: place for photo, place in zip(embedded.photos, plane.tolist(), strict=True)}


def map_page(project: Project) -> None:
    shown, labels, scale = photo_sample(project, PAGE_SAMPLE), Labels(project).of, project.scale
    if len(shown) < 3:
        st.info("The map needs photos. Run `workbench add FOLDER`.")
        return
    places = _positions(project, stock_encoder(project).as_json(), tuple(p.key for p in shown))
    grades = {key: scale.classes[label] for key, label in labels.items()}
    table = pd.DataFrame(
        {
            "Photo": file_name(p),
            "Class": grades.get(p.id, UNGRADED),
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
        f"{len(table):,} of {count_photos(project):,} photos; alike ones lie together, "
        "and grey ones have no grade. Click one."
    )
    download(Figure("Map", "", table))

    typed = st.text_input("Or find a photo by its file name").strip().casefold()
    ids = [point["id"] for point in clicked.selection.get("photo", [])]
    if typed:
        files = project.db.execute("SELECT path, photo_id FROM files WHERE photo_id IS NOT NULL")
        named = [(len(path), key) for path, key in files if typed in short_path(path).casefold()]
        ids = [key for _, key in sorted(named)[:1]]
    chosen = next(iter(photos_by_id(project, ids)), None)
    if not chosen:
        if typed:
            st.info("No file name has that in it.")
        return
    st.subheader("This photo, and those most like it", anchor=False)
    alike = [chosen, *workbench.similar(project, chosen.id, SIMILAR)]
    gallery(project, alike, {photo.id: grades.get(photo.id, UNGRADED) for photo in alike})
    if st.button("Send more like this one", disabled=not may_write()) and may_write():
        sent = len(workbench.pick_similar(project, chosen.id, SENT).photos)
        st.success(
            f"{sent} photos were added to the queue. The next sync sends them to the raters."
        )
    if not may_write():
        st.caption(READ_ONLY)
