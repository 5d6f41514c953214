"""Grad-CAM galleries by class, confidence and error."""

import streamlit as st

from workbench.dashboard.widgets import gallery
from workbench.features.decoding import view_of
from workbench.models.heat import heat_maps
from workbench.models.model import load_model
from workbench.models.warming import page_photos
from workbench.reports.model import NO_MODEL
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.splits import trainable

SHOWN = 12
SUREST, LEAST_SURE, MISTAKES = "Surest", "Least sure", "Mistakes"


def heat_page(project: Project) -> None:
    if (
        not project.recall("model")
        or (model := load_model(project)).classes != project.scale.classes
    ):
        st.info(NO_MODEL)
        return
    left, right = st.columns(2)
    wanted = left.selectbox(
        "The model says",
        range(len(model.classes)),
        len(model.classes) - 1,
        model.classes.__getitem__,
    )
    kind = right.radio("Show", [SUREST, LEAST_SURE, MISTAKES], horizontal=True)
    labels = Labels(project)
    photos = trainable(page_photos(project, labels))
    shares = model.probabilities(project, photos) | model.unseen_probabilities(project, labels.of)
    called = dict(zip(shares, model.decide(list(shares.values())), strict=True))
    found = [
        p
        for p in photos
        if called.get(p.id) == wanted
        and (kind != MISTAKES or labels.of.get(p.id, wanted) != wanted)
    ]
    found = sorted(found, key=lambda photo: shares[photo.id][wanted], reverse=kind != LEAST_SURE)[
        :SHOWN
    ]
    if not found:
        st.info("There are no such photos. Try another class.")
        return
    st.caption(
        "Pink marks where the model sees that class. If it marks the "
        "background, do not trust the model on other backgrounds."
    )
    notes = {
        p.id: f"{shares[p.id][wanted]:.0%} sure"
        + (f"; graded {model.classes[labels.of[p.id]]}" if p.id in labels.of else "")
        for p in found
    }
    heat = heat_maps(project, model, found, [wanted] * len(found))
    gallery(project, found, notes, heat, view_of(project, model.encoder))
