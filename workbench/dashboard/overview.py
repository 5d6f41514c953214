"""The first page: how good the model is, whether more grading is worth it, and what to do."""

import streamlit as st

from workbench.analysis.evaluation import Evaluation, budget_curve, evaluate
from workbench.analysis.saved import latest
from workbench.analysis.simulating import Simulation
from workbench.analysis.status import Status, status
from workbench.dashboard.widgets import guarded, literal, show
from workbench.reports import budget, studies
from workbench.reports.wording import cost_in_force, next_step
from workbench.store.answers import Labels
from workbench.store.project import Project

CONDITIONS_NAMED = 2
F1_HELP = "Macro-F1 counts every class equally, so it shows how the rare grades fare."


def budget_page(project: Project) -> None:
    now, labels = status(project), Labels(project)
    hours = budget.expert_hours(labels)
    if now.new_conditions:
        words = " ".join(one.sentence for one in now.new_conditions[:CONDITIONS_NAMED])
        if len(now.new_conditions) > CONDITIONS_NAMED:
            words += " The Model page lists the others."
        st.warning(literal(words))
    answers, curve = st.columns([2, 3], gap="medium")
    with answers:
        accuracy = st.container(border=True, gap="xsmall")
        with st.container(border=True, gap="xsmall"):
            _worth_it(now)
        with st.container(border=True, gap="xsmall"):
            st.subheader("What next?", anchor=False)
            st.markdown(literal(next_step(now)))
    with curve:
        chart = st.container()
        with st.container(horizontal=True, gap="large"):
            measure = st.radio("Show", list(budget.MEASURES), horizontal=True, help=F1_HELP)
            cost = budget.GRADES
            if hours:
                cost = st.radio("Against", [budget.GRADES, budget.HOURS], horizontal=True)
    with st.container(horizontal=True, gap="medium"):
        st.metric("Photos", f"{now.photos:,}", width=160)
        st.metric(budget.GRADES, f"{now.spent:,}", width=160)
        st.metric(budget.HOURS, f"{hours:.1f}" if hours else "none timed", width=160)
        st.metric("Waiting for a grade", f"{now.waiting:,}", width=160)

    rounds: list[Evaluation] = []
    with chart, guarded():
        rounds = budget_curve(project)
        show([budget.measured(rounds, labels, measure, cost)])
    with accuracy, guarded():
        _how_good(project, now, rounds)
    with guarded():
        if simulated := latest(project, Simulation):
            show([studies.simulation(simulated, measure)])


def _how_good(project: Project, now: Status, rounds: list[Evaluation]) -> None:
    if not now.model:
        st.subheader("How good is it? No model yet", anchor=False)
        return
    scored = next((one for one in rounds if one.model.current), None) or evaluate(project)
    if scored.accuracy:
        st.subheader(f"How good is it? :green[{scored.accuracy.value:.1%} right]", anchor=False)
        st.markdown(literal(f"Accuracy is {scored.figures['Accuracy']}. {scored.about}"))
    else:
        st.subheader("How good is it? No figure yet", anchor=False)
        st.markdown(literal(scored.note))
    if now.model.pinned:
        st.markdown(f"Model {now.model.id} is pinned, so new grades do not replace it.")
    if cost := cost_in_force(now.miss_cost):
        st.markdown(cost)


def _worth_it(now: Status) -> None:
    figure = budget.forecast(now)
    st.subheader(f"{figure.title} :green[{budget.verdict(now)}]", anchor=False)
    st.markdown(literal(figure.caption))
    if figure.hint:
        st.markdown(f":orange[{literal(figure.hint)}]")
