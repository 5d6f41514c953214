"""Curves with their intervals."""

import altair as alt
import pandas as pd
import streamlit as st

COLOURS = ["#0b7a55", "#8a8a8a", "#d55e00", "#0072b2", "#cc79a7", "#e69f00"]


def curves(
    table: pd.DataFrame, across: str, figure: str, name: str, series: str | None = None
) -> None:
    """Draws the columns `across`, `figure`, `low` and `high`, and offers them as CSV."""
    colour = alt.value(COLOURS[0])
    if series:
        colour = alt.Color(series, sort=None, scale=alt.Scale(range=COLOURS))  # type: ignore[assignment]
    base = alt.Chart(table).encode(alt.X(across, scale=alt.Scale(zero=True)), color=colour)
    scale, axis = alt.Scale(zero=False), alt.Axis(format="%", title=figure)
    bounds = {"y": alt.Y("low", scale=scale, axis=axis), "y2": "high"}
    shares = [alt.Tooltip(column, format=".1%") for column in (figure, "low", "high")]
    layers = [
        base.mark_area(opacity=0.15).encode(**bounds),
        base.mark_rule(opacity=0.3).encode(**bounds),
        base.mark_line(point=True).encode(alt.Y(figure), tooltip=[across, *shares]),
    ]
    st.altair_chart(alt.layer(*layers).properties(height=380), width="stretch")
    st.download_button("Download as CSV", table.to_csv(index=False), f"{name}.csv", "text/csv")
