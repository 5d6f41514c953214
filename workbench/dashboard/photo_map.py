"""The map of the embedding space, with similar-photo search."""

from functools import partial
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st
from sklearn.decomposition import PCA

import workbench
from workbench.dashboard.controls import action, open_project
from workbench.dashboard.widgets import download, gallery, guarded, not_yet
from workbench.features.embedding import features_of
from workbench.features.spec import stock_encoder
from workbench.models.warming import PAGE_SAMPLE
from workbench.reports.figures import Figure, by_class
from workbench.reports.galleries import cards
from workbench.reports.records import file_name, short_path
from workbench.store.answers import Labels
from workbench.store.listings import photo_paths
from workbench.store.photos import Photo, count_photos, photo_sample, photos_by_id
from workbench.store.project import Project
from workbench.support.formatting import counted

SIMILAR, SENT = 5, 10
UNGRADED = "not graded"
CHOSEN, TYPED = "chosen photo", "typed name"
"""Keys in the tab's state. A click and a search both set the first, so the later one wins."""


def map_page(project: Project) -> None:
    shown, classes = photo_sample(project, PAGE_SAMPLE), project.scale.classes
    if len(shown) < 3:
        not_yet(project, "The map needs three photos.")
        return
    grades = {key: classes[label] for key, label in Labels(project).of.items()}
    chosen = next(iter(photos_by_id(project, [st.session_state.get(CHOSEN, "")])), None)
    if chosen and chosen not in shown:
        shown.append(chosen)
    left, right = st.columns(2, gap="medium")
    with left:
        typed = st.text_input("Find a photo by its file name", key=TYPED, on_change=_searched)
        table = _dots(project, shown, grades)
        # A new key forgets the last click, so that the same dot can be clicked after a search.
        key = f"map {typed}"
        chart = _chart(project, table.assign(Chosen=table.id == (chosen and chosen.id)))
        st.altair_chart(chart, width="stretch", key=key, on_select=partial(_clicked, key))
    with right, st.container(key="similar"), guarded():
        if chosen:
            _similar(project, chosen, grades)
        else:
            st.info("No file name has that in it." if typed.strip() else "Click a dot.")
    st.caption(
        f"{len(table):,} of {count_photos(project):,} photos. Alike ones lie together, and grey "
        "ones have no grade."
    )
    download(Figure("Map", "", table))


def _clicked(key: str) -> None:
    if points := st.session_state[key].selection.get("photo"):
        st.session_state[CHOSEN] = points[0]["id"]


def _searched() -> None:
    """The shortest name wins, so that "1.jpg" finds 1.jpg before 11.jpg."""
    if typed := st.session_state[TYPED].strip().casefold():
        names = [(short_path(path).casefold(), key) for path, key in photo_paths(open_project())]
        found = [(len(name), key) for name, key in names if typed in name]
        st.session_state[CHOSEN] = min(found)[1] if found else ""


@st.cache_data(max_entries=4, show_spinner=False)
def _positions(_project: Project, described: str, keys: tuple[str, ...]) -> dict[str, list[float]]:
    photos = photos_by_id(_project, [key.split(":")[0] for key in keys])
    embedded = features_of(_project, stock_encoder(_project), photos)
    plane = PCA(2, svd_solver="randomized", random_state=0).fit_transform(embedded.space.sketches())
    return {photo.id: place for photo, place in zip(embedded.photos, plane.tolist(), strict=True)}


def _dots(project: Project, shown: list[Photo], grades: dict[str, str]) -> pd.DataFrame:
    places = _positions(project, stock_encoder(project).as_json(), tuple(p.key for p in shown))
    return pd.DataFrame(
        {
            "Photo": file_name(photo),
            "Class": grades.get(photo.id, UNGRADED),
            "Graded": photo.id in grades,
            "x": places[photo.id][0],
            "y": places[photo.id][1],
            "id": photo.id,
        }
        for photo in shown
        if photo.id in places
    )


def _chart(project: Project, table: pd.DataFrame) -> Any:
    chosen, graded = alt.when("datum.Chosen"), alt.when("datum.Graded")
    dots = alt.Chart(table.sort_values(["Chosen", "Graded"]), height=380).mark_circle(opacity=0.9)
    return (
        dots.encode(
            alt.X("x:Q", axis=None),
            alt.Y("y:Q", axis=None),
            color=graded.then(by_class(project.scale)).otherwise(alt.value("#ccc")),
            size=chosen.then(alt.value(400)).otherwise(alt.value(60)),
            stroke=chosen.then(alt.value("#0072b2")).otherwise(alt.value("transparent")),
            strokeWidth=alt.value(4),
            tooltip=["Photo:N", "Class:N"],
        )
        .add_params(alt.selection_point("photo", fields=["id"], toggle=False))
        .configure_legend(orient="bottom", labelLimit=0, columns=3)
    )


def _similar(project: Project, chosen: Photo, grades: dict[str, str]) -> None:
    st.subheader("This photo, and those most like it", anchor=False)
    alike = [chosen, *workbench.similar(project, chosen.id, SIMILAR)]
    gallery(cards(project, alike, {photo.id: grades.get(photo.id, UNGRADED) for photo in alike}))
    send = partial(_send_more, chosen.id)
    action("Send more like this one", f"more like {chosen.id}", send, once=True)


def _send_more(photo_id: str, project: Project) -> str:
    if not (photos := workbench.pick_similar(project, photo_id, SENT).photos):
        return "Every photo like this one has been graded or offered already."
    return f"Added {counted(len(photos), 'photo')} to the queue, which the next sync sends."
