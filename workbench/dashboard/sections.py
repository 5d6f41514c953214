"""The pages that show the report's sections, with their controls."""

import streamlit as st

import workbench
from workbench.dashboard.controls import action
from workbench.dashboard.widgets import gallery, guarded, not_yet, show
from workbench.models.warming import PAGE_SAMPLE
from workbench.reports import conditions, history, model, records, severity, studies
from workbench.reports.galleries import cards
from workbench.reports.wording import BUDGET_SPENT
from workbench.selection.batches import MAX_BATCH
from workbench.store.answers import Labels
from workbench.store.photos import count_photos, photos_by_id
from workbench.store.project import Project
from workbench.store.queue import waiting
from workbench.store.versions import MAX_MISS_COST, NETWORK, miss_cost, version
from workbench.support.formatting import counted

NEXT_IN_QUEUE, USUAL_BATCH = 10, 20


def model_page(project: Project) -> None:
    if not project.recall("model"):
        not_yet(project, model.NO_MODEL)
        return
    with st.container(), guarded():
        show(model.figures(project))
        show(conditions.figures(project))
    if not project.scale.can_miss:
        return
    cost = miss_cost(project)
    st.subheader("What does a missed infestation cost?", anchor=False)
    st.markdown(f"The cost in use is {cost:g}.")
    label = "As much as this many false alarms"
    st.number_input(label, 1.0, float(MAX_MISS_COST), cost, 1.0, key="cost", width=300)
    action("Use it in predictions and exports", "set cost", _set_cost, ["cost"])
    show([model.miss_costs(project)])


def _set_cost(project: Project, cost: float) -> str:
    workbench.set_miss_cost(project, cost)
    return f"You set the cost to {cost:g}."


def queue_page(project: Project) -> None:
    if not count_photos(project):
        not_yet(project, "There are no photos yet.")
        return
    labels = Labels(project)
    picks = waiting(project, labels)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.metric("Waiting for a grade", f"{len(picks):,}", width=160)
        st.number_input("How many more", 1, MAX_BATCH, USUAL_BATCH, key="more", width=160)
        action("Add to the queue", "pick", _pick, ["more"])
    if workbench.status(project).budget_spent:
        st.info(f"{BUDGET_SPENT} The button still adds photos.")
    if picks:
        reasons = {pick["photo_id"]: pick["reason"] for pick in picks[:NEXT_IN_QUEUE]}
        order = list(reasons)
        photos = sorted(photos_by_id(project, reasons), key=lambda photo: order.index(photo.id))
        st.subheader("Next in line", anchor=False)
        gallery(cards(project, photos, reasons))
        show([records.queue(project, labels)])


def _pick(project: Project, count: int) -> str:
    if not (photos := workbench.pick(project, count).photos):
        return "No photo is left that can be reached and has not been offered."
    return f"Added {counted(len(photos), 'photo')}. The next sync sends them to the raters."


def raters_page(project: Project) -> None:
    if figures := records.raters(project):
        show([*figures, records.disputes(project)])
    else:
        not_yet(project, "Nobody has graded yet.")


def severity_page(project: Project) -> None:
    if project.recall("model") or Labels(project).of:
        by = st.multiselect("Split by", severity.columns(project), placeholder="site and date")
        show(severity.figures(project, PAGE_SAMPLE, by))
    else:
        not_yet(project, "Nothing has been graded yet.")


def studies_page(project: Project) -> None:
    if figures := studies.figures(project):
        show(figures)
    else:
        not_yet(project, "Explanations, simulations, comparisons and sweeps need labels first.")


def history_page(project: Project) -> None:
    if project.recall("model"):
        _choose_model(project)
    else:
        not_yet(project, model.NO_MODEL)
    for section in (history.models, history.bundles, history.unattended_passes):
        with guarded():
            show([section(project)])


def _choose_model(project: Project) -> None:
    current = version(project)
    numbers = [one.id for one in reversed(workbench.versions(project)) if one.kind != NETWORK]
    if current.pinned:
        st.markdown(f"Model {current.id} is in use and pinned: new grades do not replace it.")
    else:
        st.markdown(f"Model {current.id} is in use, until new grades bring another.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = numbers.index(current.id) if current.id in numbers else 0
        st.selectbox("Model", numbers, first, key="model", width=160)
        st.checkbox("Pin it", value=True, key="pin")
        action("Use this model", "use model", _use_model, ["model", "pin"])


def _use_model(project: Project, number: int, pin: bool) -> str:
    workbench.use_model(project, number, pin)
    return f"You chose model {number}, {'pinned' if pin else 'not pinned'}."
