"""Which column and which photo a table means, who outranks whom, and taking an import back."""

import csv
import json
import sqlite3
from contextlib import closing

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import workbench
from tests.helpers import by_name, configure, label, rows
from tests.paper import CLASSES, load, paper_project
from workbench import WorkbenchError
from workbench.store import schema
from workbench.store.answers import Answer, Labels, Origin, history, record
from workbench.store.audit import audit_sample
from workbench.store.scales import ready_scale


@pytest.fixture
def paper(tmp_path):
    return paper_project(tmp_path)


def workbook(project, sheets, change=lambda book: None, **options):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    change(book)
    book.save(project.folder.parent / "grades.xlsx")
    return workbench.import_labels(project, project.folder.parent / "grades.xlsx", **options)


def grades(project):
    labels = Labels(project)
    return {key[-5]: labels.grade(key) or project.scale.classes[n] for key, n in labels.of.items()}


@pytest.mark.parametrize(
    "header",
    [
        "Photo ID,Severity (0-4)",
        "filepath,Score 0-4",
        "image_name,Mite damage",
        "FileName,GRADE",
        "Image file,Stage",
    ],
)
def test_titles_as_people_write_them(paper, header):
    done = load(paper, f"{header},Grade notes\na.jpg,2.0,torn")
    assert grades(paper) == {"a": "2"}
    assert all(f"`{title}`" in done.read[0] for title in header.split(","))


def test_two_candidates_are_refused_until_one_is_named(paper):
    table = "Photo,Stage,Severity (0-4)\na.jpg,3,1"
    with pytest.raises(WorkbenchError, match=r"`Stage` or `Severity \(0-4\)`.*--label-column"):
        load(paper, table)
    load(paper, table, columns={"label": "severity (0-4)"})
    assert grades(paper) == {"a": "1"}


def test_when_no_header_fits_the_titles_are_shown(paper):
    with pytest.raises(WorkbenchError, match="It has `Bild`, `Befall`"):
        load(paper, "Trial 3\nBild;Befall\na.jpg;1")


def test_an_open_quote_in_another_column_swallows_no_rows(paper):
    with pytest.raises(WorkbenchError, match="row 2 has a quote that is not closed"):
        load(paper, 'file,label,note\na.jpg,1,"torn\nb.jpg,2,\n')


@pytest.mark.parametrize(
    ("name", "matches"),
    [
        ("day1/a.jpg", True),
        ("./photos/DAY1/a", True),
        (r"D:\2026\photos\day1\a.jpg", True),
        ("day2/a.jpg", False),
        ("2025/day1/a.jpg", False),
        (r"D:\photos\day2\a.jpg", False),
        ("/mnt/other/day1/a.jpg", False),
    ],
)
def test_a_folder_that_contradicts_is_no_match(paper, name, matches):
    load(paper, f"file,label\n{name},4", skip_unmatched=True)
    assert grades(paper) == ({"a": "4"} if matches else {})


def test_a_table_beside_photos_that_were_not_added_labels_no_others(paper, tmp_path):
    (tmp_path / "day2").mkdir()
    (tmp_path / "day2" / "a.jpg").write_text("another photo")
    with pytest.raises(WorkbenchError, match="not a photo of this project"):
        load(paper, "file,label\na.jpg,4", "day2/grades.csv")


def test_every_visible_sheet_is_read_and_merged_cells_count_for_each_row(paper):
    def change(book):
        book["old"].sheet_state = "hidden"
        book["May"].merge_cells("B2:B3")

    sheets = {
        "old": [["file", "label"], ["a.jpg", 0]],
        "May": [["file", "label"], ["a.jpg", 3], ["b.jpg"]],
        "June": [["Severity", "Photo"], [1, "c.jpg"]],
        "Notes": [["It rained."]],
    }
    done = workbook(paper, sheets, change)
    assert grades(paper) == {"a": "3", "b": "3", "c": "1"}
    assert "'old' (hidden), 'Notes'" in done.read[-1]
    workbook(paper, sheets, change, sheet="old")
    assert grades(paper)["a"] == "0"


def test_a_broken_formula_is_no_blank(paper):
    with pytest.raises(WorkbenchError, match="row 3: `label` is the broken formula #REF!"):
        workbook(paper, {"May": [["file", "label"], ["a.jpg", 3], ["b.jpg", "#REF!"]]})


def test_label_studios_csv_gives_votes_and_counts_once_beside_its_json(paper):
    at = "2026-05-01T10:00:00.000000Z"
    load(
        paper,
        "annotation_id,annotator,choice,created_at,id,image,lead_time,updated_at\n"
        f"7,1,2,{at},1,/data/upload/3/0a1b2c3d-a.jpg,4.1,{at}\n"
        f"8,2,3,{at},1,/data/upload/3/0a1b2c3d-a.jpg,2.0,{at}\n",
    )
    assert Labels(paper).disputed == ["#day1/a.jpg"]
    result = [{"from_name": "choice", "type": "choices", "value": {"choices": ["2"]}}]
    same = {"id": 7, "created_at": at, "updated_at": at, "completed_by": 1, "result": result}
    tasks = [{"data": {"image": "a.jpg"}, "annotations": [same]}]
    assert load(paper, json.dumps(tasks), "export.json").imported == 0


def test_named_raters_vote_and_revise_only_their_own(paper, tmp_path):
    load(paper, "file,label\na.jpg,1\nb.jpg,1", rater="Ana")
    done = load(paper, "file,label\na.jpg,3\nb.jpg,1", rater="ben")
    labels = Labels(paper)
    assert labels.disputed == ["#day1/a.jpg"]
    assert {rater: vote.label for rater, vote in labels.votes["#day1/a.jpg"].items()} == {
        "Ana": "1",
        "ben": "3",
    }
    assert "differ on 1 more photo" in done.notes[0]
    assert {one.rater: one.shared for one in workbench.agreement(paper).raters} == {
        "Ana": 2,
        "ben": 2,
    }
    workbench.export_labels(paper, tmp_path / "out.csv")
    assert [(r["dispute"], r["grades"]) for r in rows(tmp_path / "out.csv")] == [
        ("open", "1; 3"),
        ("", ""),
    ]
    assert workbench.import_labels(paper, tmp_path / "out.csv").imported == 0
    assert load(paper, "file,label,rater\na.jpg,3,ANA\nb.jpg,1,ana").imported == 1
    assert not Labels(paper).disputed


def test_an_import_says_what_it_overrules_and_undo_takes_it_back(paper):
    load(paper, "file,label\na.jpg,1")
    load(paper, "file,label\na.jpg,2\nb.jpg,2", rater="ana")
    before, written = Labels(paper), history(paper)
    assert load(paper, "file,label\na.jpg,4\nb.jpg,2\nc.jpg,4", "slip.csv").overruled == 1
    assert len(paper.db.execute("SELECT * FROM samples").fetchall()) == 1
    undone = workbench.undo_import(paper)
    assert (undone.source, undone.answers) == ("slip.csv", 2)
    after = Labels(paper)
    assert (after.votes, after.answered, after.spent) == (before.votes, before.answered, 3)
    assert not paper.db.execute("SELECT * FROM samples").fetchall()
    assert written.items() < history(paper).items()
    for _ in range(2):
        workbench.undo_import(paper)
    with pytest.raises(WorkbenchError, match="no import to undo"):
        workbench.undo_import(paper)
    assert not Labels(paper).log


def test_a_declared_random_sample_is_scored(project, drawn):
    some = dict(list(drawn.truth.items())[:120])
    label(project, some)
    assert not audit_sample(project, Labels(project)).photos
    for _ in range(2):
        label(project, some, random_sample=True)
    sample = audit_sample(project, Labels(project))
    assert {p.id for p in sample.photos} == {
        photo.id for name, photo in by_name(project).items() if name in some and photo.audit
    }
    assert sum(sample.weights) == pytest.approx(200)
    workbench.undo_import(project)
    assert not audit_sample(project, Labels(project)).photos
    assert len(Labels(project).of) == 120


def later_votes_outweigh(project, key):
    votes = [Answer(key, "grade", "0", n, Origin.GRADING, "queue", n, "2030") for n in "xyz"]
    record(project, votes)
    return Labels(project).of[key] == 0


@pytest.mark.parametrize("name", ["review.csv", "review 1@2.json"])
def test_a_file_named_review_has_no_seniors_power(paper, name):
    annotation = {"result": [{"type": "choices", "value": {"choices": ["4"]}}]}
    tasks = [{"data": {"image": "a.jpg"}, "annotations": [annotation]}]
    load(paper, json.dumps(tasks) if name.endswith("json") else "file,label\na.jpg,4", name)
    assert grades(paper) == {"a": "4"}
    assert later_votes_outweigh(paper, "#day1/a.jpg")


def test_nor_has_it_in_a_log_of_format_2(tmp_path):
    workbench.init(tmp_path, classes=CLASSES).db.close()
    (tmp_path / "workbench.db").unlink()
    sources = {
        "review.csv": "import",
        "review-2026.json": "7 2026-05-01",
        "review 1@2.json": "8 2026-05-01",
        "review 3@2026-05-01T10:00:00.000000": "9 2026-05-01",
    }
    with closing(sqlite3.connect(tmp_path / "workbench.db")) as db, db:
        for statement in [*schema.MIGRATIONS[0], *schema.MIGRATIONS[1], "PRAGMA user_version = 2"]:
            db.execute(statement)
        for source, key in sources.items():
            photo = (
                "INSERT INTO photos (id, orientation, sharpness, brightness) VALUES (?, 1, 1, 1)"
            )
            db.execute(photo, [source])
            answer = "INSERT INTO answers VALUES (NULL, ?1, 'grade', '4', 'ana', ?1, ?2, '', NULL)"
            db.execute(answer, [source, key])
    project = workbench.Project(tmp_path)
    assert [later_votes_outweigh(project, key) for key in sources] == [True, True, True, False]


def test_a_table_in_the_old_numbering_is_refused(paper):
    renamed = dict(zip("01234", "12345", strict=True))
    project = configure(paper, scale={"classes": list("12345"), "renamed": renamed})
    with pytest.raises(WorkbenchError, match="before the classes were renumbered"):
        load(project, "file,label\na.jpg,0\nb.jpg,1")


def test_a_models_grades_never_become_answers(trained, drawn, tmp_path):
    workbench.undo_import(trained)
    label(trained, dict(list(drawn.truth.items())[:5]))
    log = Labels(trained).log
    workbench.predict(trained, [drawn.photos / "leaf-0100.jpg"], tmp_path / "predicted.csv")
    for columns in ({}, {"label": "label"}):
        with pytest.raises(WorkbenchError, match="a model's grades"):
            workbench.import_labels(trained, tmp_path / "predicted.csv", columns=columns)
    (tmp_path / "plots.csv").write_text("file,Plot,Source\nleaf-0100.jpg,7,nursery")
    workbench.add(trained, [], tmp_path / "plots.csv")
    for name in ("all.xlsx", "all.csv"):
        assert workbench.export_labels(trained, tmp_path / name, every_photo=True) == 200
        for columns in ({}, {"label": "grade"}):
            done = workbench.import_labels(trained, tmp_path / name, columns=columns)
            assert (done.unchanged, done.notes) == (5, ["Left out 195 rows that a model graded."])
    assert Labels(trained).log == log
    row, (predicted,) = rows(tmp_path / "all.csv")[100], rows(tmp_path / "predicted.csv")
    assert (row["Plot"], row["table_Source"], row["source"]) == ("7", "nursery", "model")
    assert row["label"] == predicted["label"]


@pytest.mark.parametrize(
    ("scale", "table", "expected"),
    [
        ("count", "file,Aphid count\na.jpg,42.0\nb.jpg,0", {"a": 42, "b": 0}),
        ("percent", "file;value\na.jpg;12,5\nb.jpg;1 to 5", {"a": 12.5, "b": 3}),
        ("horsfall-barratt", "file,Severity (%)\na.jpg,5", {"a": 5}),
        ("horsfall-barratt", "file,grade\na.jpg,5", {"a": 18.5}),
    ],
)
def test_numbers_are_labels_and_survive_an_export(tmp_path, scale, table, expected):
    project, other = (paper_project(tmp_path / name, scale=scale) for name in ("one", "two"))
    load(project, table)
    workbench.export_labels(project, tmp_path / "out.csv")
    assert {r["id"][-5]: float(r["value"]) for r in rows(tmp_path / "out.csv")} == expected
    assert workbench.import_labels(project, tmp_path / "out.csv").imported == 0
    workbench.import_labels(other, tmp_path / "out.csv")
    assert grades(other) == grades(project)


@pytest.mark.parametrize(("column", "text"), [("value", "60"), ("grade", "60"), ("label", "0")])
def test_an_edit_to_any_column_of_an_export_counts(tmp_path, column, text):
    project = paper_project(tmp_path, scale="count")
    load(project, "file,count\na.jpg,42")
    workbench.export_labels(project, tmp_path / "out.csv")
    (row,) = rows(tmp_path / "out.csv")
    load(project, ",".join(row) + "\n" + ",".join((row | {column: text}).values()))
    assert grades(project) == {"a": text}


def test_percentages_are_not_taken_for_a_hundredth_of_themselves(tmp_path):
    project = paper_project(tmp_path, [f"{n}.jpg" for n in "abcde"], scale="percent")

    def as_percent(book):
        book["May"]["B2"].number_format = "0%"

    workbook(project, {"May": [["file", "label"], ["a", 0.12], ["b", 0.5]]}, as_percent)
    assert grades(project) == {"a": "12%", "b": "0.5%"}
    with pytest.raises(WorkbenchError, match="with a % sign"):
        load(project, "file,severity\n" + "\n".join(f"{name},0.25" for name in "abcde"))
    assert ready_scale("percent").number("12%") == Labels(project).of["#a.jpg"]


PHOTOS = ["day1/a.jpg", "day1/b.jpg", "day2/a.jpg", "day2/c.jpg"]
SLIPS = {
    "none": lambda lines: lines,
    "two candidates": lambda lines: [[*lines[0], "Stage"], *([*line, "9"] for line in lines[1:])],
    "unknown grade": lambda lines: [*lines, ["day2/c.jpg", "5"]],
    "other folder": lambda lines: [*lines, ["day3/b.jpg", "4"]],
    "several photos": lambda lines: [*lines, ["a.jpg", "4"]],
    "broken formula": lambda lines: [*lines, ["day2/c.jpg", "#REF!"]],
    "no header": lambda lines: lines[1:],
    "two grades": lambda lines: [*lines, ["day1/b.jpg", "0"], ["b.jpg", "1"]],
}


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    truth=st.dictionaries(st.sampled_from(PHOTOS), st.sampled_from(CLASSES), min_size=1),
    header=st.tuples(
        st.sampled_from(["file", "Photo ID", "image_name", " FILEPATH"]),
        st.sampled_from(["label", "Severity (0-4)", "Grade ", "score"]),
    ),
    spell=st.sampled_from(
        [
            str,
            str.upper,
            lambda name: name[:-4],
            lambda name: f"E:/photos/{name}".replace("/", "\\"),
        ]
    ),
    ending=st.sampled_from(["", ".0", " "]),
    above=st.sampled_from([[], [["Mites, May"], []]]),
    form=st.sampled_from([",", ";", "\t", "xlsx"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    flipped=st.booleans(),
    slip=st.just("none") | st.sampled_from(list(SLIPS)),
)
def test_a_table_does_what_the_clean_one_would_or_changes_nothing_and_says_why(
    tmp_path, truth, header, spell, ending, above, form, encoding, flipped, slip
):
    project, path = paper_project(tmp_path, PHOTOS), tmp_path / "grades.csv"
    lines = SLIPS[slip]([list(header), *([spell(name), n + ending] for name, n in truth.items())])
    lines = above + [line[::-1] if flipped else line for line in lines]

    def run():
        if form == "xlsx":
            return workbook(project, {"May": lines})
        with path.open("w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=form).writerows(lines)
        return workbench.import_labels(project, path)

    if slip == "none":
        run()
        assert Labels(project).of == {f"#{name}": int(n) for name, n in truth.items()}
        workbench.undo_import(project)
    else:
        before = list(project.db.iterdump())
        with pytest.raises(WorkbenchError, match=r"grades\.(csv|xlsx)"):
            run()
        assert list(project.db.iterdump()) == before
    assert not Labels(project).of
