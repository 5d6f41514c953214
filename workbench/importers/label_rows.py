"""Reads the grades in a table, and keeps a model's own grades from passing as an expert's."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from workbench.importers.annotations import Task, file_name
from workbench.importers.headers import Columns
from workbench.importers.tables import BLANKS, Row, Table, open_table
from workbench.store.answers import Labels
from workbench.store.choices import grade_named
from workbench.store.columns import identifier
from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE, Scale, plain
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted

MODEL, EXPERT = "model", "expert"
"""The values of `source` in `labels export --all`."""
OUR_EXPORT = {"file", "label", "grade", "id", "part"}
OUR_LOG = {"photo_id", "kind", "origin", "key"}
LABEL_STUDIO = {"annotation_id", "annotator", "created_at", "updated_at"}
PREDICTED = {"label", "grade", "value", "low", "high"}
"""The columns into which we write a model's grade."""
FRACTIONS_FROM = 5
"""So many percentages, all at most 1, are more likely shares."""


def open_grades(
    project: Project, path: Path, key: str, named: Mapping[str, str], sheet: str | None
) -> Table:
    """A table whose rows have `key`, and a label or a mark."""
    unit = project.scale.numeric.unit if project.scale.numeric else ""

    def columns(titles: Sequence[str]) -> Columns:
        return Columns({**_known_layout(titles), **named}, unit)

    def fits(titles: list[str]) -> bool:
        has = {r for r in (key, "label", "x", "y") if columns(titles).candidates(r, titles)}
        return key in has and ("label" in has or {"x", "y"} <= has)

    expected = (
        f"the columns `{named.get(key, key)}` and `{named.get('label', 'label')}` (name others "
        f"with --{key}-column and --label-column)"
    )
    table = open_table(path, fits, expected, sheet)
    if set(table.titles) >= OUR_LOG:
        raise WorkbenchError(f"{path} is a history of answers. Import a plain `labels export`.")
    others = ["date", "site"] if key == "group" else ["x", "y"]
    table.read_roles(columns(table.titles), [key, "label", "rater", *others])
    _refuse_predictions(table)
    if from_label_studio(table):
        named_today = cache(partial(grade_named, project))
        for row in table.rows:
            row.cells["file"] = file_name(Task(data={"image": row.cells["file"]}))
            chosen = row.cells.get("label", "")
            if "photo" in table.titles:  # Our own queue, whose choices outlive a renaming.
                chosen = row.titled.get("number") or named_today(chosen) or chosen
            row.cells["label"] = chosen
    _read_numbers(project.scale, table, columns(table.titles))
    return table


def from_label_studio(table: Table) -> bool:
    return set(table.titles) >= LABEL_STUDIO


def _known_layout(titles: Sequence[str]) -> dict[str, str]:
    if set(titles) >= OUR_EXPORT:
        return {"file": "file", "label": "label", "rater": "none", "x": "none", "y": "none"}
    if set(titles) >= OUR_LOG:
        return {"file": "file", "label": "label"}
    if set(titles) >= LABEL_STUDIO | {"photo"}:
        return {"file": "photo"}
    if {"label", "confidence"} <= set(titles) and any(t.startswith("p_") for t in titles):
        return {"label": "label"}  # To be refused as predictions, and not as a choice of two.
    return {}


def _refuse_predictions(table: Table) -> None:
    if PREDICTED.isdisjoint(map(plain, table.titles_of("label"))):
        return
    if (
        table.titles_of("label") == ["grade"]
        and "label" in table.titles
        and "id" not in table.titles
    ):
        return  # `predict` writes no such column, so somebody added it.
    if {"id", "source"} <= set(table.titles):
        return  # Each row says who graded it.
    confidences = (row.titled.get("confidence", "") for row in table.rows)
    probabilities = sum(title.startswith("p_") for title in table.titles)
    if (
        probabilities > 1
        or {"confidence", "flag"} <= set(table.titles)
        or any(re.fullmatch(r"0[.,]\d{3,}|1[.,]0000", one) for one in confidences)
    ):
        raise WorkbenchError(
            f"{table.path} holds a model's grades, which must not become labels: the model would "
            "be scored against itself. Put experts' grades in a column of their own, and name it "
            "with --label-column."
        )


def _read_numbers(scale: Scale, table: Table, columns: Columns) -> None:
    """A column that says it holds numbers is never read as the names of bands."""
    if not scale.numeric:
        return
    bare = [row for row in table.rows if re.fullmatch(r"[\d.,]+", row.cells.get("label", ""))]
    said = any(columns.holds_numbers(title) for title in table.titles_of("label"))
    if scale.numeric.unit == "count":
        if said and scale.numbered and bare:
            raise WorkbenchError(
                f"The classes are numbers, so the counts in {table.path} cannot be told from them. "
                'Name the classes like "1 to 3" in workbench.toml, with [scale.renamed].'
            )
        return
    if scale.numbered and not said:
        return
    values = [scale.numeric.read(row.cells["label"]) or 0 for row in bare]
    if sum(0 < value < 1 for value in values) >= FRACTIONS_FROM and max(values) <= 1:
        raise WorkbenchError(
            f"No number in {table.path} is over 1, so 0.25 could be 25% or 0.25%. Write the "
            "percentages with a % sign."
        )
    for row in bare if said else []:
        row.cells["label"] += "%"


def graded_rows(project: Project, table: Table) -> tuple[list[Row], list[str]]:
    """The rows that have a person's grade, and notes on the others."""
    rows, notes = [row for row in table.rows if "label" in row.cells], []
    if not PREDICTED.isdisjoint(map(plain, table.titles_of("label"))):
        people = [row for row in rows if not _by_a_model(row)]
        if len(people) < len(rows):
            notes.append(f"Left out {counted(len(rows) - len(people), 'row')} that a model graded.")
        rows = people
    graded = [row for row in rows if not _is_blank(project.scale, row.cells["label"])]
    if len(graded) < len(rows):
        notes.append(f"Passed over {counted(len(rows) - len(graded), 'row')} without a label.")
    return graded, notes


def _by_a_model(row: Row) -> bool:
    return any(
        plain(title) == "source" and plain(text) == MODEL for title, text in row.titled.items()
    )


def _is_blank(scale: Scale, text: str) -> bool:
    return plain(text) in BLANKS and not scale.spelling(text)


def label_named(project: Project, text: str) -> str:
    """Raises ValueError, saying why, if the text is no label."""
    scale = project.scale
    if plain(text) == CANNOT_GRADE:
        return CANNOT_GRADE
    if identifier(text) in project.eras.retired_by_renumbering:
        raise ValueError(f"{text!r} is from before the classes were renumbered; renumber the table")
    if label := scale.spelling(text):
        return label
    numbers = ""
    if scale.numeric:
        numbers = ", or a whole number" if scale.numeric.unit == "count" else ", or 0% to 100%"
    raise ValueError(f"{text!r} is not one of {', '.join(scale.names)}{numbers}")


def as_exported(scale: Scale, labels: Labels, photo_id: str) -> tuple[str, str, float | None]:
    """A photo's class, its grade as it was given, and its number, for `labels export`."""
    number = labels.of.get(photo_id)
    if number is None:
        return CANNOT_GRADE, CANNOT_GRADE, None
    label = scale.classes[number]
    return label, labels.grade(photo_id) or label, labels.value(photo_id)


def is_our_export(table: Table) -> bool:
    return set(table.titles) >= OUR_EXPORT and table.titles_of("label")[:1] == ["label"]


def label_in_our_export(project: Project, labels: Labels, row: Row, photo_id: str) -> str:
    """The finest of `value`, `grade` and `label` that says something new, so any can be edited."""
    scale, typed = project.scale, row.titled.get("value", "")
    label = label_named(project, row.cells["label"])
    grade = label_named(project, row.titled["grade"] or row.cells["label"])
    value = scale.numeric.read(typed) if scale.numeric and typed else None
    if scale.numeric and typed and value is None:
        raise ValueError(f"the value {typed!r} is not a {scale.numeric.unit}")
    was = as_exported(scale, labels, photo_id) if photo_id in labels.votes else (None,) * 3
    new = [name for name, old in ((grade, was[1]), (label, was[0])) if name != old]
    if scale.numeric and value is not None and value not in (was[2], scale.value(grade)):
        new.insert(0, scale.numeric.written(value))
    if len({scale.number(name) for name in new}) > 1:
        raise ValueError(f"{' and '.join(map(repr, new))} contradict each other")
    return new[0] if new else grade
