"""The pages that show training photos beside the model's answer."""

from functools import partial

import streamlit as st

from workbench.analysis.examples import Example, disagreements, examples, model_for_today
from workbench.dashboard.controls import action
from workbench.dashboard.widgets import gallery, not_yet
from workbench.models.warming import page_photos
from workbench.reports.galleries import HEAT_CAPTION, both_grades, card, heat_cards
from workbench.store.answers import Labels, Origin
from workbench.store.project import Project
from workbench.store.queue import reviews, send_for_review
from workbench.support.formatting import counted

SHOWN, CARD_WIDTH = 12, 280
SUREST, LEAST_SURE, MISTAKES = "Surest", "Least sure", "Mistakes"
NO_MODEL = "There is no model of today's classes yet."


def heat_page(project: Project) -> None:
    if not (model := model_for_today(project)):
        not_yet(project, NO_MODEL)
        return
    left, right = st.columns(2)
    name = left.selectbox("The model says", model.classes, len(model.classes) - 1)
    kind = right.radio("Show", [SUREST, LEAST_SURE, MISTAKES], horizontal=True)
    labels = Labels(project)
    found = examples(project, model, labels, page_photos(project, labels))
    found = [one for one in found if model.classes[one.predicted] == name]
    if kind == MISTAKES:
        found = [one for one in found if one.differs]
    found.sort(key=lambda one: one.confidence, reverse=kind != LEAST_SURE)
    if not found:
        st.info("There are no such photos. Try another class.")
        return
    st.caption(HEAT_CAPTION)
    gallery(heat_cards(project, model, found[:SHOWN]))


def disagreements_page(project: Project) -> None:
    if not (model := model_for_today(project)):
        not_yet(project, NO_MODEL)
        return
    labels = Labels(project)
    if not (found := disagreements(project, model, labels)):
        st.info("No held-out prediction differs from its training label.")
        return
    st.markdown(
        f"The model differs from the expert on {counted(len(found), 'training photo')}, each "
        "predicted without its own group. The likeliest slips come first."
    )
    start = 0
    if len(found) > SHOWN:
        pages = range(1, (len(found) - 1) // SHOWN + 2)
        start = SHOWN * (st.selectbox("Page", pages, key="page", width=160) - 1)
    shown = found[start : start + SHOWN]
    if st.toggle("Heat maps", help=HEAT_CAPTION):
        cards = heat_cards(project, model, shown)
    else:
        cards = [card(project, one.photo, both_grades(one, model.classes)) for one in shown]
    reviewed = {row["photo_id"] for row in reviews(project)}
    from_field = {answer.photo_id for answer in labels.standing if answer.origin == Origin.FIELD}
    with st.container(horizontal=True):
        for one, picture in zip(shown, cards, strict=True):
            key = one.photo.id
            with st.container(border=True, width=CARD_WIDTH, key=f"card-{key}", gap="xsmall"):
                gallery([picture])
                if key in reviewed:
                    st.caption("Sent for review. The Raters page follows it.")
                elif key in from_field:
                    st.caption("Scored in the field, which no review overrules.")
                elif picture.jpeg:
                    action("Send for review", f"review {key}", partial(_send, one), once=True)


def _send(example: Example, project: Project) -> str:
    send_for_review(project, {example.photo.id: "chosen on the dashboard, as the model differs"})
    return "Sent for review."
