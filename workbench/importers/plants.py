"""Plant ids, which decide the groups, and so what the audit can measure."""

from collections import Counter
from collections.abc import Sequence

from workbench.importers.headers import words
from workbench.importers.tables import BLANKS, JOINER, Row, Table
from workbench.store.columns import identifier
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted

NO_VALUE = (*BLANKS, "none", "unknown")
PLACES = ("site", "farm", "field", "block", "rep", "replicate", "plot", "bed", "row", "treatment")
"""A plant stays in one of each, so an id that comes in several names several plants."""
FEW_PLANTS, MANY_PHOTOS = 10, 20
"""The audit needs ten groups. Fewer plants than that in so many photos suggest the wrong column."""
MOST_REPEATS = 2
"""So many ids in a second place may be typing slips."""


def plant_id(text: str) -> str:
    """Empty if there is none."""
    plant = JOINER.join(identifier(part) for part in text.split(JOINER))
    return "" if plant in NO_VALUE else plant


def check_plants(table: Table, rows: Sequence[Row]) -> None:
    """Stops before a column that we chose merges photos that do not belong together."""
    rows = [row for row in rows if row.cells.get("group")]
    if not rows:
        return
    title, sizes = table.titles_of("group")[0], Counter(row.cells["group"] for row in rows)
    places = [title for title in table.titles if " ".join(words(title)) in PLACES]
    if repeating := [place for place in places if _repeats(rows, place) > MOST_REPEATS]:
        raise WorkbenchError(
            f"In {table.path}, the same `{title}` comes in more than one `{repeating[0]}`. If "
            f'those are different plants, pass --group-column "{",".join([*repeating, title])}". '
            f'If they are the same, pass --group-column "{title}".'
        )
    (commonest, most), *_ = sizes.most_common()
    few = len(sizes) < FEW_PLANTS and len(rows) > 3 * len(sizes)
    if len(rows) >= MANY_PHOTOS and (few or 2 * most > len(rows)):
        raise WorkbenchError(
            f"`{title}` in {table.path} would put {len(rows)} photos into "
            f"{counted(len(sizes), 'group')}, {most} of them into {commonest!r}, which leaves too "
            "few for the audit. Name the plant's column or columns with --group-column, or pass "
            f'--group-column none. If this is right, pass --group-column "{title}".'
        )


def _repeats(rows: Sequence[Row], place: str) -> int:
    """How many more plants there are if each value of `place` numbers its own."""
    pairs = {(row.cells["group"], plant_id(row.titled.get(place, ""))) for row in rows}
    placed = [plant for plant, where in pairs if where]
    return len(placed) - len(set(placed))
