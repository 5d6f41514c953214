import json
import sqlite3

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench
from exporters.runtime.grading import write_csv
from tests.helpers import by_name, configure, label, rows
from workbench import WorkbenchError
from workbench.importers import metadata
from workbench.importers.tables import read_table
from workbench.store.answers import Labels
from workbench.store.given_tables import Options

CLEAN = "file,label\nleaf-0001.jpg,mild\nleaf-0002.jpg,severe\n"
AS_SAVED = {
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "title and blanks": f"Évaluation, mai\n\n{CLEAN},\n\nleaf-0003.jpg,\n".encode("cp1252"),
    "capitals and spaces": CLEAN.upper().replace(",", " , ").encode(),
    "Windows paths": CLEAN.replace("leaf-", "D:\\season\\photos\\leaf-").encode(),
    "other titles": CLEAN.replace("file,label", "Image,Grade").replace(".jpg", "").encode(),
}


def named(project):
    labels = Labels(project).of
    return {
        n: project.scale.classes[labels[p.id]]
        for n, p in by_name(project).items()
        if p.id in labels
    }


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_tables_as_people_save_them(project, tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content)
    workbench.import_labels(project, tmp_path / "labels.csv")
    assert named(project) == {"leaf-0001.jpg": "mild", "leaf-0002.jpg": "severe"}


def test_excel_with_numbers_for_grades(project, tmp_path):
    project = configure(project, scale={"classes": [0, 1, 2], "healthy": "0"})
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    for row in (["Scores"], [], ["File", "Label"], ["leaf-0001.jpg", 2]):
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    workbench.import_labels(project, tmp_path / "labels.xlsx")
    assert named(project) == {"leaf-0001.jpg": "2"}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("leaf-0003.jpg,awful", "row 4: 'awful' is not one of"),
        ("nothing.jpg,mild", "row 4: 'nothing.jpg' is not a photo"),
        ("LEAF-0001.JPG,severe", "rows 2 and 4 disagree"),
        ("elsewhere/leaf-0001.jpg,mild", "row 4: 'elsewhere/leaf-0001.jpg' is not a photo"),
        ("leaf-0003.jpg,mild,severe", "row 4 has more cells"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(project, tmp_path, row, message):
    (tmp_path / "labels.csv").write_text(CLEAN + row)
    with pytest.raises(WorkbenchError, match=message):
        workbench.import_labels(project, tmp_path / "labels.csv")
    assert not Labels(project).log


def test_a_correction_wins_and_the_log_keeps_both(project, tmp_path):
    for grade in ("mild", "mild", "severe"):
        label(project, {"leaf-0001.jpg": grade})
    assert named(project) == {"leaf-0001.jpg": "severe"}
    workbench.export_labels(project, tmp_path / "log.csv", history=True)
    assert [row["label"] for row in rows(tmp_path / "log.csv")] == ["mild", "severe"]
    for statement in ("DELETE FROM answers", "UPDATE answers SET label = 'mild'"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            project.db.execute(statement)


def test_an_export_imports_unchanged_and_formulas_stay_text(project, tmp_path):
    project = configure(project, scale={"classes": ["healthy", "=1+1", "-2"]})
    label(
        project, {"leaf-0001.jpg": "=1+1", "leaf-0002.jpg": "-2", "leaf-0003.jpg": "Cannot grade"}
    )
    workbench.export_labels(project, tmp_path / "out.csv")
    assert [row["label"] for row in rows(tmp_path / "out.csv")] == ["'=1+1", "'-2", "cannot grade"]
    again = workbench.import_labels(project, tmp_path / "out.csv")
    assert (again.imported, again.unchanged) == (0, 3)


@given(st.lists(st.text('ab ,;"=é茶\t', min_size=1).map(str.strip).filter(bool), min_size=1))
def test_any_text_survives_writing_and_reading(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_csv(str(path), [("file", "label"), *((name, name) for name in names)])
    assert [row.cells["label"] for row in read_table(path, ["label"])] == names


def test_a_renamed_class_keeps_its_labels(project):
    label(project, {"leaf-0001.jpg": "mild"})
    project = configure(project, scale={"classes": ["healthy", "trace", "light", "severe"]})
    with pytest.raises(WorkbenchError, match=r"scale\.renamed"):
        Labels(project)
    assert named(configure(project, scale={"renamed": {"mild": "light"}})) == {
        "leaf-0001.jpg": "light"
    }


def dates(tmp_path, *texts):
    write_csv(str(tmp_path / "t.csv"), [("file", "date"), *(("a.jpg", text) for text in texts)])
    return [row.cells["date"] for row in metadata.read(tmp_path / "t.csv", Options()).rows]


@pytest.mark.parametrize(
    "texts",
    [
        ("2026-05-02", "2026:05:31 10:00:00"),
        ("02/05/2026", "31/05/2026"),
        ("46144", "20260531"),
        ("46144.5", "46173.0"),
        ("5/2/26", "5/31/26"),
        ("26-05-02", "26-05-31"),
        ("2 May 2026", "May 31, 2026"),
    ],
)
def test_date_spellings(tmp_path, texts):
    assert dates(tmp_path, *texts) == ["2026-05-02", "2026-05-31"]


@pytest.mark.parametrize(
    "texts", [("02/05/2026",), ("31/05/2026", "05/31/2026"), ("26-05-25",), ("May",), ("7",)]
)
def test_doubtful_dates_are_refused(tmp_path, texts):
    with pytest.raises(WorkbenchError, match="2026-05-31"):
        dates(tmp_path, *texts)


def test_field_scores_match_plant_and_date_and_outrank_photo_grades(project, drawn, tmp_path):
    plants = "file,group,date\nleaf-0001.jpg,P1,2026-05-01\nleaf-0002.jpg,P1,2026-05-20\n"
    (tmp_path / "plants.csv").write_text(plants)
    workbench.add(project, [drawn.photos], tmp_path / "plants.csv")
    (tmp_path / "field.csv").write_text("Plant;Date;Score\np1;20.05.2026;severe\n")
    workbench.import_labels(project, tmp_path / "field.csv", field=True)
    later = label(project, {"leaf-0001.jpg": "mild", "leaf-0002.jpg": "mild"})
    assert "field score outranks" in later.notes[0]
    assert named(project) == {"leaf-0001.jpg": "mild", "leaf-0002.jpg": "severe"}


def test_another_projects_label_studio_export(project, tmp_path):
    images = [
        "/data/upload/3/0a1b2c3d-leaf-0001.jpg",
        "/data/local-files/?d=photos%2Fleaf-0002.jpg",
    ]
    answer = {"id": 1, "result": [{"from_name": "choice", "value": {"choices": ["Mild"]}}]}
    tasks = [{"data": {"image": image}, "annotations": [answer]} for image in images]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    workbench.import_labels(project, tmp_path / "export.json")
    assert named(project) == {"leaf-0001.jpg": "mild", "leaf-0002.jpg": "mild"}


def test_a_plant_number_that_two_sites_use_needs_its_site(project, drawn, tmp_path):
    plants = ["leaf-0001.jpg,1,2026-05-20,North", "leaf-0002.jpg,1,2026-05-20,South"]
    (tmp_path / "plants.csv").write_text("\n".join(["file,group,date,site", *plants]))
    workbench.add(project, [drawn.photos], tmp_path / "plants.csv")
    (tmp_path / "field.csv").write_text("group,date,label\n1,2026-05-20,severe\n")
    with pytest.raises(WorkbenchError, match="several sites"):
        workbench.import_labels(project, tmp_path / "field.csv", field=True)
    (tmp_path / "field.csv").write_text("group,date,label,site\n1,2026-05-20,severe,south\n")
    workbench.import_labels(project, tmp_path / "field.csv", field=True)
    assert named(project) == {"leaf-0002.jpg": "severe"}
