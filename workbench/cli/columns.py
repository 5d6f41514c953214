"""The options that say how to read a table."""

from typing import Annotated

from typer import Option

Column = Annotated[str | None, Option(metavar="TITLE", help="That column's title, or none.")]
Sheet = Annotated[str | None, Option(help="The only sheet to read.")]


def named(**titles: str | None) -> dict[str, str]:
    return {role: title for role, title in titles.items() if title is not None}
