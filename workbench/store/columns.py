"""What is known about each photo, as columns: the user's own, the plot maps', and ours."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workbench.store.photos import all_photos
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


def photo_columns(project: Project, with_maps: bool = True) -> dict[str, Cells]:
    """Each photo's values by column, without the blank ones. Removed photos are left out.

    A column has one spelling throughout: the user's, or one of `OWN_COLUMNS`.
    """
    stored = dict(project.db.execute("SELECT photo_id, cells FROM photo_columns").fetchall())
    titles = {name: name for name in OWN_COLUMNS}
    plants: dict[str, str] = {}

    def titled(cells: Cells) -> Cells:
        return {titles.setdefault(plain(title), title): text for title, text in cells.items()}

    found = {}
    for photo in all_photos(project):
        cells = titled(json.loads(stored.get(photo.id, "{}")))
        plant = photo.plant
        if plant and identifier(cells.get("plant", "")) == plant:
            plant = plants.setdefault(plant, cells["plant"])
        camera = cells.get("camera") or photo.camera
        ours = {"plant": plant, "date": photo.day, "site": photo.site, "camera": camera}
        found[photo.id] = cells | {name: text for name, text in ours.items() if text}
    for plot_map in plot_maps(project) if with_maps else []:
        keys = [titles.setdefault(plain(key), key) for key in plot_map.keys]
        rows = {join_key(row, keys): row for row in map(titled, plot_map.rows)}
        for cells in found.values():
            row = rows.get(join_key(cells, keys), {})
            cells |= {title: text for title, text in row.items() if title not in keys}
    return found


def column_names(columns: Mapping[str, Cells]) -> list[str]:
    """Of `photo_columns`: those that some photo has, the user's first."""
    names = dict.fromkeys(title for cells in columns.values() for title in cells)
    return sorted(names, key=lambda title: title in OWN_COLUMNS)


def identifier(text: str) -> str:
    """A plant's or a plot's name, however it was typed. Spreadsheets write 12 as 12.0."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", plain(text))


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
