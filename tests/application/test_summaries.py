"""Summaries, trials and scouting, on a block trial of drawn leaves."""

import csv
import json
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from openpyxl import load_workbook
from PIL import Image

import workbench
from tests.helpers import ROOT, SMALL_BACKBONE, by_name, configure, grade_a_batch, label, rows
from workbench.cli import main
from workbench.commands.demo.leaves import CLASSES
from workbench.commands.refilling import refill
from workbench.commands.summaries import pick_scouting_checks, scout, summary, trial
from workbench.features.conditions import find_new_conditions
from workbench.reports import conditions, severity
from workbench.selection.checks import pick_checks
from workbench.selection.conditions import from_new_conditions
from workbench.store.answers import Labels
from workbench.store.columns import set_columns
from workbench.store.conditions import ENOUGH_LABELS, new_conditions
from workbench.store.queue import offered
from workbench.store.splits import trainable

TREATMENTS = ["oil", "soap", "untreated"]
DATES = ["2026-05-04", "2026-05-18"]


@pytest.fixture(scope="module")
def layout(drawn):
    """Each photo's columns. Oil has the mildest leaves, and the untreated plots the worst."""
    rng, names = np.random.default_rng(0), sorted(drawn.truth)
    grades = np.array([CLASSES.index(drawn.truth[name]) for name in names])
    cells = {}
    for place, row in enumerate(np.argsort(grades + 0.7 * rng.normal(size=len(names)))):
        treatment, block = 3 * place // len(names), place % 4
        cells[names[row]] = {
            "plot": f"{block + 1}0{treatment + 1}",
            "block": ["I", "II", "III", "IV"][block],
            "treatment": TREATMENTS[treatment],
            "date": DATES[place // 4 % 2],
        }
    return cells


def true_index(drawn, layout, **wanted):
    names = [name for name, cells in layout.items() if wanted.items() <= cells.items()]
    return 100 / 3 * np.mean([CLASSES.index(drawn.truth[name]) for name in names])


def write(path, table):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(table)
    return path


def grade(project, drawn, batch):
    label(project, {photo.path: drawn.truth[Path(photo.path).name] for photo in batch.photos})


@pytest.fixture(scope="module")
def untaught(template, tmp_path_factory, drawn, layout):
    folder = tmp_path_factory.mktemp("untaught")
    project = workbench.Project(shutil.copytree(template, folder / "project"))
    table = [("file", "date"), *((name, cells["date"]) for name, cells in layout.items())]
    workbench.add(project, [drawn.photos], write(folder / "dates.csv", table))
    photos = by_name(project)
    set_columns(project, {photos[name].id: cells for name, cells in layout.items()})
    return project.folder


@pytest.fixture(scope="module")
def taught(untaught, tmp_path_factory, drawn):
    project = workbench.Project(shutil.copytree(untaught, tmp_path_factory.mktemp("t") / "project"))
    project = configure(project, audit=0)
    grade_a_batch(project, drawn.truth, 45)
    workbench.train(project)
    return project.folder


@pytest.fixture
def field(taught, tmp_path):
    """With a model, and no random grades."""
    return workbench.Project(shutil.copytree(taught, tmp_path / "project"))


@pytest.fixture
def bare(untaught, tmp_path):
    return workbench.Project(shutil.copytree(untaught, tmp_path / "bare"))


DESIGN = {"treatment": "Treatment", "block": "block", "plot": "plot", "control": "Untreated"}


def test_a_cell_has_no_interval_until_it_has_the_checks_that_it_asks_for(field, drawn, layout):
    before = summary(field, "treatment,date")
    assert all(cell.index.low is None and "needs 5 more" in cell.note for cell in before.cells)
    batch = pick_checks(field, before.checks_needed, "treatment,date")
    assert len(batch.photos) == 30 and not any(photo.mark for photo in batch.photos)
    assert summary(field, "treatment,date").checks_needed == 30
    grade(field, drawn, batch)
    for cell in summary(field, "treatment,date").cells:
        truth = true_index(drawn, layout, treatment=cell.values[0], date=cell.values[1])
        assert cell.checks == 5 and cell.index.low <= truth <= cell.index.high
    assert not summary(field, "treatment").checks_needed


def test_raters_who_differ_from_the_model_correct_it_and_retraining_changes_nothing(field):
    batch = pick_checks(field, 30, "treatment")
    label(field, {photo.path: "severe" for photo in batch.photos})
    oil = summary(field, "treatment").cells[0]
    assert oil.index.value > 65
    workbench.train(field)
    assert summary(field, "treatment").cells[0].index == oil.index


def test_without_a_model_checks_alone_give_the_figures(bare, drawn, layout):
    assert summary(bare).cells[0].index.value is None
    grade(bare, drawn, pick_checks(bare, 45, "treatment"))
    found = summary(bare, "treatment")
    assert "no model" in " ".join(found.notes)
    for cell in found.cells:
        assert (
            cell.index.low < true_index(drawn, layout, treatment=cell.values[0]) < cell.index.high
        )


def test_audit_draws_count_as_checks_and_picked_photos_do_not(bare, drawn):
    grade_a_batch(bare, drawn.truth, 60)
    (cell,) = summary(bare).cells
    assert (cell.graded, cell.checks) == (60, sum(row["drawn"] for row in offered(bare)))
    assert cell.index.low is not None


def test_photos_that_arrive_after_the_draw_get_checks_of_their_own(field, drawn, tmp_path):
    grade(field, drawn, pick_checks(field, 20, ""))
    (tmp_path / "late").mkdir()
    for name in sorted(drawn.truth)[:30]:
        Image.open(drawn.photos / name).rotate(180).save(tmp_path / "late" / name)
    workbench.add(field, [tmp_path / "late"])
    late = summary(field)
    assert late.cells[0].index.low is None
    batch = pick_checks(field, late.checks_needed, "")
    assert {Path(photo.path).parent.name for photo in batch.photos} == {"late"}
    grade(field, drawn, batch)
    assert summary(field).cells[0].index.low is not None


def test_photos_that_the_model_refuses_are_counted_and_never_drawn(field, tmp_path):
    (tmp_path / "black").mkdir()
    for shade in range(3):
        Image.new("RGB", (320, 240), (shade * 4,) * 3).save(tmp_path / "black" / f"{shade}.png")
    workbench.add(field, [tmp_path / "black"])
    found = summary(field, "treatment")
    unnamed = found.cells[-1]
    assert (unnamed.values, unnamed.photos, unnamed.left_out) == (("",), 3, 3)
    assert unnamed.index.value is None and "the model refuses" in " ".join(found.notes)
    assert not any("black" in photo.path for photo in pick_checks(field, 500, "").photos)


def test_a_fully_graded_trial_is_exact(bare, drawn, layout, tmp_path):
    lost = next(name for name, cells in layout.items() if cells["treatment"] == "soap")
    label(bare, drawn.truth | {lost: "cannot grade"})
    layout = {name: cells for name, cells in layout.items() if name != lost}
    summary(bare, ["TREATMENT"], tmp_path / "summary.csv")
    for row in rows(tmp_path / "summary.csv"):
        truth = true_index(drawn, layout, treatment=row["treatment"])
        assert float(row["index"]) == pytest.approx(truth, abs=1e-3)
        assert float(row["incidence"]) == pytest.approx(
            100 - float(row["percent_healthy"]), abs=1e-3
        )
        assert int(row["left_out"]) == (row["treatment"] == "soap")

    found = trial(bare, **DESIGN, before=DATES[0], plots=tmp_path / "plots.csv")
    means = Counter()
    for row in rows(tmp_path / "plots.csv"):
        truth = true_index(drawn, layout, plot=row["plot"], date=row["date"])
        assert float(row["index"]) == pytest.approx(truth, abs=1e-3)
        means[row["treatment"], row["date"]] += truth / 4
    results = {(one.treatment, one.date): one for one in found.results}
    oil, untreated = ([means[name, date] for date in DATES] for name in ("oil", "untreated"))
    assert results["oil", "AUDPC"].mean.value == pytest.approx(14 * np.mean(oil))
    last = results["oil", DATES[1]]
    assert (last.freedom, last.difference.value) == (6, pytest.approx(oil[1] - untreated[1]))
    assert last.abbott.value == pytest.approx(100 - 100 * oil[1] / untreated[1])
    change = oil[1] / oil[0] * untreated[0] / untreated[1]
    assert last.henderson_tilton.value == pytest.approx(100 - 100 * change)


def test_a_numeric_scale_gives_the_mean_of_the_numbers(bare, drawn):
    scale = {"classes": ["0", "1 to 10", "over 10"], "healthy": "0", "bounds": [0, 10, 100]}
    bare = configure(bare, scale=scale | {"unit": "count"})
    counts = {name: number % 40 for number, name in enumerate(drawn.truth)}
    label(bare, counts)
    (cell,) = summary(bare).cells
    assert (cell.index.value, cell.incidence.value) == pytest.approx((19.5, 97.5))
    blocks = scout(bare, "block", grade="30").blocks
    assert all(0 < block.percent.value < 50 for block in blocks)


def test_scouting_judges_each_block_on_its_latest_date(field, drawn):
    first = scout(field, "treatment", "mild", 65)
    assert [one.values for one in first.blocks] == [(name, DATES[1]) for name in TREATMENTS]
    assert {one.advice for one in first.blocks} == {"needs 5 more grades"}
    field = configure(field, trial={"treatment": ""})  # Opened anew, it remembers the rule.
    for _ in range(3):
        if (batch := pick_scouting_checks(field, 30)).photos:
            grade(field, drawn, batch)
    oil, _, untreated = scout(field).blocks
    assert (oil.verdict, untreated.verdict) == ("under", "over")


def test_passes_draw_checks_once_the_design_is_named(field, drawn):
    field = configure(field, jobs={"queue": 80}, checks={"per_cell": 6})
    trial(field, **DESIGN)
    field = workbench.Project(field.folder)
    assert "Drew 36 checks for the summaries." in list(refill(field, Labels(field), list))
    field = configure(field, jobs={"queue": 90})
    assert list(refill(field, Labels(field), list)) == ["Picked 10 photos."]
    field = configure(field, jobs={"queue": 95}, trial={"treatment": "gone"})
    with pytest.raises(workbench.WorkbenchError, match="no column 'gone'"):
        list(refill(field, Labels(field), list))
    assert workbench.status(field).waiting == 95


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"control": "water"}, "must be one of oil, soap, untreated; got 'water'"),
        ({"block": "rep"}, "no column 'rep'. They have .*treatment"),
        ({"block": None, "plot": None}, "give --plot, --block or both"),
        ({"date": "plot"}, "must be different columns"),
        ({"date": "block", "block": None}, "must hold only dates"),
    ],
)
def test_a_wrong_design_is_refused_and_not_kept(bare, change, message):
    with pytest.raises(workbench.WorkbenchError, match=message):
        trial(bare, **DESIGN | change)
    assert not workbench.Project(bare.folder).settings.trial.treatment


def test_a_damaged_cache_of_beliefs_changes_nothing(field):
    before = summary(field, "block")
    (path,) = field.folder.glob("cache/beliefs/*")
    path.write_bytes(path.read_bytes()[:2000])
    assert summary(field, "block") == before


def test_a_new_phone_is_noticed_and_asked_about_until_it_has_labels(field, drawn, tmp_path):
    assert not find_new_conditions(field)
    (tmp_path / "new").mkdir()
    names = sorted(drawn.truth)[:60]
    for number, name in enumerate(names):
        gains = [1, 0.6, 0.3] if number < 30 else 1
        pixels = np.asarray(Image.open(drawn.photos / name))[::-1] * gains
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "new" / f"new-{name}", quality=90)
    sites = [(f"new-{name}", "warm" if n < 30 else "usual") for n, name in enumerate(names)]
    workbench.add(field, [tmp_path / "new"], write(tmp_path / "t.csv", [("file", "site"), *sites]))
    assert [one.name for one in find_new_conditions(field)] == ["site warm"]
    warning, accuracy = conditions.figures(field)
    assert "30 photos from site warm" in warning.caption
    assert "site usual" in list(accuracy.table.Condition)

    asked = from_new_conditions(field, Labels(field), set(), 40)
    assert [photo.site for photo in trainable(p for p, _ in asked)] == ["warm"] * ENOUGH_LABELS
    label(field, {photo.paths[0]: "mild" for photo, _ in asked})
    assert not find_new_conditions(field) and not new_conditions(field)


def test_pages_show_the_trial_from_the_cache_alone(field, drawn):
    trial(field, **DESIGN)
    scout(field, "block")
    grade(field, drawn, pick_checks(field, 48, "treatment,date"))
    shutil.rmtree(field.folder / "cache" / "beliefs")
    page = workbench.Project(field.folder, may_embed=False)
    found = {one.title: one for one in severity.figures(page, 100, ["treatment"])}
    assert "not run on" in found["Severity by treatment"].caption
    assert len(found["Progress by treatment"].printed) == 6
    assert re.fullmatch(r"\d+ \(\d+ to \d+\)", found["The whole season"].printed.AUDPC[0])
    assert len(found["Blocks"].printed) == 4
    assert "93 of them, 48 in random samples" in found["How severity was estimated"].caption


def test_the_season_guide(drawn, layout, template, tmp_path, monkeypatch, capsys):
    """Runs its commands up to the device, with known grades in place of the raters' server."""
    (tmp_path / "photos").symlink_to(drawn.photos)
    photos = [(name, c["plot"], name[5:9], c["date"]) for name, c in layout.items()]
    plots = sorted({(c["plot"], c["block"], c["treatment"]) for c in layout.values()})
    write(tmp_path / "photos.csv", [("file", "plot", "plant", "date"), *photos])
    write(tmp_path / "plots.csv", [("plot", "block", "treatment"), *plots])
    guide = (ROOT / "docs" / "season.md").read_text().split("## Take the model to the field")[0]
    monkeypatch.chdir(tmp_path)
    for line in "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)).splitlines():
        program, *words = shlex.split(line.replace("~", str(tmp_path)), comments=True)
        if program == "cd":
            monkeypatch.chdir(words[0])
            small = {"backbones": [{"name": SMALL_BACKBONE}]}
            project = configure(workbench.Project(), scale={"size": 96}, features=small)
            shutil.copytree(template / "cache" / "embeddings", "cache/embeddings")
        elif words[0] not in ("up", "raters"):
            with pytest.raises(SystemExit) as stop:
                main([*words, "--json"])
            printed = json.loads(capsys.readouterr().out)
            assert not stop.value.code, (line, printed)
            if words[0] == "pick":
                picked = [SimpleNamespace(**photo) for photo in printed["photos"]]
                grade(project, drawn, SimpleNamespace(photos=picked))

    names, *table = load_workbook("results.xlsx").active.values
    results = [dict(zip(names, row, strict=True)) for row in table]
    assert len(results) == 9
    for row in results[:6]:
        truth = true_index(drawn, layout, treatment=row["treatment"], date=row["date"])
        assert row["index_low"] <= truth <= row["index_high"]
    oil = results[6]
    assert (oil["treatment"], oil["date"], oil["plots"]) == ("oil", "AUDPC", 4)
    assert oil["p_holm"] < 0.01 and oil["abbott_low"] > 40
    assert (len(rows("plots.csv")), len(rows("grades.csv")), len(rows("blocks.csv"))) == (
        24,
        200,
        4,
    )
    report = Path("season.html").read_text()
    assert "Progress by treatment" in report and "McKinney" in report
    assert f"{oil['index']:.0f} ({oil['index_low']:.0f} to {oil['index_high']:.0f})" in report
