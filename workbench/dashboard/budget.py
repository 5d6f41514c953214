"""The first page: labels spent against accuracy."""

import json

import pandas as pd
import streamlit as st

import workbench
from workbench.dashboard.charts import curves
from workbench.picking.simulating import SAVED
from workbench.wording import outlook

FIGURES = {"Accuracy": "accuracy", "Macro-F1": "macro_f1"}


def show(project: workbench.Project) -> None:
    status, rounds = workbench.status(project), workbench.budget_curve(project)
    st.title("Labels spent against accuracy")
    in_use = next((one for one in rounds if one.model.current), None)
    photos, spent, waiting, accuracy = st.columns(4)
    photos.metric("Photos", f"{status.photos:,}")
    spent.metric("Grades given", f"{status.spent:,}")
    waiting.metric("Waiting for a grade", f"{status.waiting:,}")
    if in_use and (score := in_use.accuracy):
        accuracy.metric("Accuracy now", f"{score.value:.0%}")
        accuracy.caption(f"{score.low:.0%} to {score.high:.0%}, on {in_use.photos} audit photos")
    explanation = "Macro-F1 counts every class equally, so it shows how the rare grades fare."
    figure = st.radio("Figure", list(FIGURES), horizontal=True, help=explanation)
    if scored := [one for one in rounds if one.accuracy]:
        rows = [
            {"Model": one.model.id, "Grades given": one.model.spent, "Audit photos": one.photos}
            | vars(getattr(one, FIGURES[figure]))
            for one in scored
        ]
        curves(
            pd.DataFrame(rows).rename(columns={"value": figure}), "Grades given", figure, "budget"
        )
        st.caption(
            f"Every round's model, scored on today's {scored[-1].photos} audit photos from "
            f"{scored[-1].groups} groups. They were drawn at random and never train. The band is "
            "a 95% interval. Audit and repeat grades count as given."
        )
    elif rounds:
        st.info(rounds[-1].note)
    else:
        st.info(f"The curve starts with the first model. Next: `{status.next}`")
    if status.model and status.model.forecast:
        st.subheader("Are more labels worth it?")
        st.write(outlook(status.model.forecast))
    _simulation(project, figure)


def _simulation(project: workbench.Project, figure: str) -> None:
    st.subheader("Ways of picking, simulated")
    if not (project.folder / SAVED).exists():
        st.info("Once many photos have labels, `workbench simulate` compares ways of picking them.")
        return
    saved = json.loads((project.folder / SAVED).read_bytes())
    rows = [
        {"Strategy": result["strategy"], "Training labels": labels} | score
        for result in sorted(saved["strategies"], key=lambda one: one["strategy"] != "default")
        for labels, score in zip(saved["budgets"], result[FIGURES[figure]], strict=True)
    ]
    table = pd.DataFrame(rows).rename(columns={"value": figure})
    curves(table, "Training labels", figure, "simulation", series="Strategy")
    st.caption(
        f"The loop replayed on this project's labels: {saved['seeds']} seeds, each scored on about "
        f"{saved['test_photos']} held-out photos, with 95% intervals. If the labels were "
        "actively picked, compare these curves with each other and not with the one above."
    )
