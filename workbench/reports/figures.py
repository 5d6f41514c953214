"""A figure, and the kinds of chart that several sections draw."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import altair as alt
import pandas as pd
import vl_convert

from active_learning.metrics import Estimate
from exporters.runtime.grading import as_text
from workbench.store.scales import Scale
from workbench.support.files import write_whole
from workbench.support.formatting import percent

COLOURS = ["#0b7a55", "#8a8a8a", "#d55e00", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
SHARE = alt.Axis(format="%")
LABEL_WIDTH, LINE_HEIGHT = 28, 12
LEGEND_COLUMNS = "clamp(floor(width / 110), 1, 6)"
# A Vega expression that breaks a label into lines, at spaces where it can.
WRAPPED = (
    f"split(trim(replace(datum.label, regexp('(.{{1,{LABEL_WIDTH}}})( +|$)|(.{{{LABEL_WIDTH}}})', "
    "'g'), '$1$3\\n')), '\\n')"
)


@dataclass(frozen=True)
class Figure:
    """Without a table, the caption says why there is none. All of its text is shown as text."""

    title: str
    caption: str
    table: pd.DataFrame | None = None
    chart: Any = None
    hint: str = ""
    """What the operator can do, with commands in backticks. The report leaves it out."""
    printed: pd.DataFrame | None = None
    """The table as people read it, where `table` holds raw numbers for the chart and the CSV."""
    warning: bool = False

    @property
    def readable(self) -> pd.DataFrame:
        assert self.table is not None
        return self.table.round(3) if self.printed is None else self.printed

    @property
    def drawing(self) -> Any:
        """The chart, with no name cut short or left out. Its height is that of the plot alone."""
        lines = f"length({WRAPPED})"
        return (
            self.chart.properties(autosize={"type": "fit-x", "contains": "padding"})
            .configure_axisDiscrete(labelLimit=0, labelExpr=WRAPPED, labelOverlap=False)
            .configure_axisYDiscrete(
                titlePadding=20,
                labelLineHeight=LINE_HEIGHT,
                labelOffset=alt.expr(f"{LINE_HEIGHT / 2} * (1 - {lines})"),
            )
            .configure_legend(labelLimit=0, orient="bottom", columns=alt.expr(LEGEND_COLUMNS))
            .configure_header(labelLimit=0)
        )

    def as_csv(self) -> bytes:
        assert self.table is not None
        return str(self.table.map(as_text).rename(columns=as_text).to_csv(index=False)).encode()

    def as_text(self) -> str:
        table = "" if self.table is None else self.readable.to_string(index=False)
        words = textwrap.fill(f"{self.caption} {self.hint}".strip(), 100)
        return "\n".join(filter(None, [self.title, table, words]))

    def write(self, stem: Path) -> None:
        """The chart as PNG, and the table as CSV."""
        drawing = vl_convert.vegalite_to_png(self.drawing.properties(width=680).to_json(), scale=2)
        write_whole(stem.with_suffix(".png"), drawing)
        write_whole(stem.with_suffix(".csv"), self.as_csv())


def listing(title: str, caption: str, rows: Iterable[Mapping[str, Any]], hint: str = "") -> Figure:
    """A table, or else a figure that says that there is nothing."""
    table = pd.DataFrame(rows)
    if table.empty:
        return Figure(title, "", hint=f"There are none yet. {hint}".strip())
    return Figure(title, caption, table)


def with_interval(name: str, estimate: Estimate | Mapping[str, float]) -> dict[str, float]:
    ends = vars(estimate) if isinstance(estimate, Estimate) else estimate
    return {name: ends["value"], "Low": ends["low"], "High": ends["high"]}


def interval_in_words(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table, with the three columns of `with_interval` as one of percentages."""
    ends = table[[name, "Low", "High"]].itertuples(index=False)
    words = [percent(Estimate(*row)) for row in ends]
    return table.drop(columns=[name, "Low", "High"]).assign(**{f"{name} (95% interval)": words})


def by_class(scale: Scale, field: str = "Class") -> alt.Color:
    """Green to red as severity rises; otherwise distinct hues."""
    if scale.ordered:
        colours = alt.Scale(domain=scale.classes, scheme=alt.SchemeParams("turbo", extent=[0.3, 1]))
        return alt.Color(f"{field}:O", scale=colours)
    return alt.Color(f"{field}:N", scale=alt.Scale(domain=scale.classes, scheme="tableau20"))


def curves(table: pd.DataFrame, across: str, figure: str, series: str | None = None) -> Any:
    """Lines of the column `figure`, in bands from `Low` to `High`."""
    colour = (
        alt.Color(
            series, sort=None, scale=alt.Scale(range=COLOURS), legend=alt.Legend(symbolOpacity=1)
        )
        if series
        else alt.value(COLOURS[0])
    )
    base = alt.Chart(table).encode(alt.X(f"{across}:Q", scale=alt.Scale(zero=True)), color=colour)
    low = alt.Y("Low:Q", scale=alt.Scale(zero=False), axis=SHARE, title=figure)
    shares = [alt.Tooltip(f"{column}:Q", format=".1%") for column in (figure, "Low", "High")]
    return alt.layer(
        base.mark_area(opacity=0.15).encode(y=low, y2="High:Q"),
        base.mark_rule(opacity=0.3).encode(y=low, y2="High:Q"),
        base.mark_line(point=True).encode(
            alt.Y(f"{figure}:Q", title=figure), tooltip=[across, *shares]
        ),
    ).properties(height=280)


def diagonal() -> Any:
    corners = alt.Chart(pd.DataFrame({"at": [0, 1]}))
    return corners.mark_line(color="#bbb", strokeDash=[4, 4]).encode(x="at:Q", y="at:Q")
