"""The pages that show the report's sections, with their controls."""

import streamlit as st

import workbench
from workbench.dashboard.widgets import READ_ONLY, gallery, may_write, show
from workbench.models.warming import PAGE_SAMPLE
from workbench.reports import budget, model, records, severity, studies
from workbench.store.answers import Labels
from workbench.store.photos import photos_by_id
from workbench.store.project import Project
from workbench.store.queue import waiting
from workbench.store.versions import MAX_MISS_COST, miss_cost

NEXT_IN_QUEUE = 8


def budget_page(project: Project) -> None:
    status = workbench.status(project)
    photos, spent, hours, pending = st.columns(4)
    photos.metric("Photos", f"{status.photos:,}")
    spent.metric("Grades given", f"{status.spent:,}")
    hours.metric("Expert hours", f"{budget.expert_hours(Labels(project)):.1f}")
    pending.metric("Waiting for a grade", f"{status.waiting:,}")
    headline = st.container()
    left, right = st.columns(2)
    explanation = "Macro-F1 counts every class equally, so it shows how the rare grades fare."
    measure = left.radio("Show", list(budget.MEASURES), horizontal=True, help=explanation)
    cost = right.radio("Against", budget.COSTS, horizontal=True)
    with left:
        show([budget.measured(project, measure, cost)])
    with right:
        show([budget.simulated(project, measure)])
    with headline:
        show([budget.forecast(project)])


def model_page(project: Project) -> None:
    show(model.figures(project))
    if not project.scale.can_miss or not project.recall("model"):
        return
    st.subheader("What does a missed infestation cost?", anchor=False)
    with st.form("cost", border=False):
        cost = st.number_input(
            "As much as this many false alarms", 1.0, float(MAX_MISS_COST), miss_cost(project), 1.0
        )
        if (
            st.form_submit_button("Use it in predictions and exports", disabled=not may_write())
            and may_write()
        ):
            workbench.set_miss_cost(project, cost)
            st.rerun()
    st.caption(f"The cost in use is {miss_cost(project):g}. " + READ_ONLY * (not may_write()))
    show([model.miss_costs(project)])


def queue_page(project: Project) -> None:
    show(records.queue(project))
    reasons = {
        row["photo_id"]: row["reason"] for row in waiting(project, Labels(project))[:NEXT_IN_QUEUE]
    }
    photos = {photo.id: photo for photo in photos_by_id(project, reasons)}
    gallery(project, [photos[key] for key in reasons], reasons)


def raters_page(project: Project) -> None:
    show([*records.raters(project), *records.disputes(project)])


def severity_page(project: Project) -> None:
    show(severity.figures(project, PAGE_SAMPLE))


def studies_page(project: Project) -> None:
    if figures := studies.figures(project):
        show(figures)
    else:
        st.info("`workbench explain`, `workbench compare` and `workbench sweep` report here.")


def history_page(project: Project) -> None:
    show([*records.models(project), *records.operations(project)])
    st.caption("`workbench report` writes the budget, the model and the severity as one HTML file.")
