"""What is known about each photo, as columns: the user's own, the plot maps', and ours."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from workbench.store.project import Project
from workbench.store.scales import plain

Cells = dict[str, str]
OWN_COLUMNS = ("plant", "date", "site", "camera")


@dataclass(frozen=True)
class PlotMap:
    """A table about plots, or anything else that photos share. It is joined on `keys`."""

    path: str
    keys: list[str]
    rows: list[Cells]


def photo_columns(
    project: Project, with_maps: bool = True, as_given: bool = False
) -> dict[str, Cells]:
    """Each photo's values by column, without the blank ones. Removed photos are left out.

    A column has one spelling throughout: the user's, or one of `OWN_COLUMNS`. Where several
    columns name the plant, "plant" holds them all, unless it is wanted `as_given`.
    """
    stored, titles = given_columns(project), {name: name for name in OWN_COLUMNS}
    spelling = cache(lambda title: titles.setdefault(plain(title), title))

    def titled(cells: Cells) -> Cells:
        return {spelling(title): text for title, text in cells.items()}

    found, plants, spellings = {}, {}, dict[str, str]()
    for key, plant, day, site, camera in project.db.execute(
        "SELECT id, plant, coalesce(date, date(taken, 'unixepoch')), site, camera"
        " FROM photos WHERE NOT removed ORDER BY id"
    ):
        cells = titled(stored.get(key, {}))
        if plant:
            typed = cells.setdefault("plant", plant)
            plants[key] = spellings.setdefault(
                plant, typed if identifier(typed) == plant else plant
            )
        ours = {"date": day, "site": site, "camera": cells.get("camera", camera)}
        found[key] = cells | {name: text for name, text in ours.items() if text}
    for plot_map in plot_maps(project) if with_maps else []:
        keys = [spelling(key) for key in plot_map.keys]
        rows = {
            join_key(row, keys): {title: text for title, text in row.items() if title not in keys}
            for row in map(titled, plot_map.rows)
        }
        for cells in found.values():
            cells |= rows.get(join_key(cells, keys), {})
    for photo_id, plant in {} if as_given else plants.items():
        found[photo_id]["plant"] = plant
    return found


def given_columns(project: Project) -> dict[str, Cells]:
    """What the tables of photos said, by photo id."""
    rows = project.db.execute("SELECT photo_id, cells FROM photo_columns")
    return {photo_id: json.loads(cells) for photo_id, cells in rows}


def column_names(columns: Mapping[str, Cells]) -> list[str]:
    """Of `photo_columns`: those that some photo has, the user's first."""
    names = dict.fromkeys(title for cells in columns.values() for title in cells)
    return sorted(names, key=lambda title: title in OWN_COLUMNS)


@lru_cache(maxsize=2**16)
def identifier(text: str) -> str:
    """A plant's or a plot's name, however it was typed. Spreadsheets turn 012 into 12 or 12.0."""
    return re.sub(r"^0*(\d+)(?:[.,]00?)?$", r"\1", plain(text))


def join_key(cells: Cells, keys: Sequence[str]) -> tuple[str, ...]:
    return tuple(identifier(cells.get(key, "")) for key in keys)


def set_columns(project: Project, given: Mapping[str, Cells]) -> None:
    """A blank value clears the photo's earlier one. Columns that are not given stay."""
    with project.transaction():
        for photo_id, cells in given.items():
            query = "SELECT cells FROM photo_columns WHERE photo_id = ?"
            row = project.db.execute(query, [photo_id]).fetchone()
            earlier = json.loads(row["cells"]) if row else {}
            replaced = {plain(title) for title in cells}
            merged = {
                title: text for title, text in earlier.items() if plain(title) not in replaced
            }
            merged |= {title: text for title, text in cells.items() if text}
            if merged != earlier:
                project.db.execute(
                    "REPLACE INTO photo_columns VALUES (?, ?)", [photo_id, json.dumps(merged)]
                )


def plot_maps(project: Project) -> list[PlotMap]:
    """Oldest first. Where two give the same column, the later one counts."""
    rows = project.db.execute("SELECT path, keys, rows FROM plot_maps ORDER BY id")
    return [PlotMap(path, json.loads(keys), json.loads(cells)) for path, keys, cells in rows]


def set_plot_map(project: Project, plot_map: PlotMap) -> None:
    """Replaces the map that was read from the same path."""
    project.db.execute(
        "INSERT INTO plot_maps (path, keys, rows) VALUES (?1, ?2, ?3)"
        " ON CONFLICT (path) DO UPDATE SET keys = ?2, rows = ?3",
        [plot_map.path, json.dumps(plot_map.keys), json.dumps(plot_map.rows)],
    )
