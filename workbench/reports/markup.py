"""HTML from the templates, in which every value is escaped."""

import base64
import re
from typing import Any

import jinja2
import pandas as pd
import vl_convert

from workbench.reports.figures import Figure

CHART_WIDTH = 680


def render(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(template).render(values)


def _data_uri(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _for_readers(text: str) -> str:
    """Without the sentences that name a command."""
    sentences = re.split(r"(?<=[.?]) ", text)
    return " ".join(one for one in sentences if "`workbench" not in one).replace("`", "")


def _svg(figure: Figure) -> bytes:
    chart = figure.drawing.properties(width=CHART_WIDTH).to_json()
    return vl_convert.vegalite_to_svg(chart, allowed_base_urls=[]).encode()


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if pd.isna(value) else str(value)


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("workbench.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "data_uri": _data_uri,
    "svg": _svg,
    "cell": _cell,
    "for_readers": _for_readers,
}
