"""The dashboard, page by page and in a browser, and the report that shares its figures."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from html import unescape
from pathlib import Path

import pytest
import streamlit
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

import workbench
from tests.helpers import (
    COMMAND,
    configure,
    grade_a_batch,
    label,
    render,
    rows,
    small_project,
)
from workbench.analysis.examples import disagreements
from workbench.cli import main
from workbench.dashboard.app import PAGES
from workbench.models.storing import load_model
from workbench.reports import history
from workbench.reports.wording import outlook, status_lines
from workbench.store.answers import Answer, Labels, Origin, record
from workbench.store.bundles import record_bundle
from workbench.store.conditions import Condition, set_new_conditions
from workbench.store.photos import all_photos
from workbench.store.queue import waiting, waiting_for_review
from workbench.store.splits import in_audit
from workbench.store.versions import miss_cost, stored_model, version
from workbench.support.files import now
from workbench.support.processes import free_port, healthy

MARKUP = "<img src=x onerror=alert(1)>**b**"
SITES = [f"The long meadow behind the experimental station, block {n}" for n in (1, 2)]
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def season(template, drawn, tmp_path_factory):
    """Two models, five waiting photos, and names that would break a careless page."""
    folder = tmp_path_factory.mktemp("season")
    classes = ["healthy", "mild", "=moderate", MARKUP]
    project = configure(
        workbench.Project(shutil.copytree(template, folder / "project")),
        scale={"classes": classes, "renamed": {"moderate": classes[2], "severe": MARKUP}},
    )
    table = [f'{name},"{SITES[n % 2]}"' for n, name in enumerate(drawn.truth)]
    (folder / "sites.csv").write_text("\n".join(["file,site", *table]))
    workbench.add(project, [drawn.photos], folder / "sites.csv")
    for count in (30, 70):
        grade_a_batch(project, drawn.truth, count)
        workbench.train(project)
    workbench.pick(project, 5)
    return project.folder


@pytest.fixture
def full(season, tmp_path):
    return workbench.Project(shutil.copytree(season, tmp_path / "project"))


@pytest.fixture
def words(monkeypatch):
    """All that some pages say, without Markdown's escapes."""

    def said(project, *titles):
        monkeypatch.setenv("WORKBENCH_PROJECT", str(project.folder))
        calls = [f"app._render({title!r}, app.PAGES[{title!r}])" for title in titles]
        script = "\n".join(["from workbench.dashboard import app", *calls])
        page = AppTest.from_string(script, default_timeout=60).run()
        assert not page.exception
        kinds = ("subheader", "markdown", "caption", "text", "info", "warning", "error", "html")
        parts = [one.proto.body for kind in kinds for one in page.get(kind)]
        parts += [f"{one.label} {one.value}" for one in page.metric]
        return unescape(re.sub(r"\\(.)", r"\1", "\n".join(parts)))

    return said


def a_grade_arrives(project):
    photo_id = waiting(project, Labels(project))[0]["photo_id"]
    answer = Answer(photo_id, "grade", "mild", "ana", Origin.GRADING, "test", "ana", now(), 4.0)
    record(project, [answer])


def test_early_pages_suggest_only_commands_that_work(project, drawn, tmp_path, words):
    def suggested(project):
        said = words(project, *PAGES)
        return set(re.findall(r"`workbench ([^`]+)`", said)) - {"up"}

    assert suggested(small_project(tmp_path / "empty")) == {"add FOLDER"}
    assert suggested(project) == {"pick -n 20"}
    grade_a_batch(project, drawn.truth, 3)
    commands = suggested(project) - {"add --table FILE"}
    assert "train" in commands
    for command in sorted(commands):
        with pytest.raises(SystemExit, match="0"):
            main(["-C", str(project.folder), *shlex.split(command)])


def test_the_first_page_follows_a_rollback_a_cost_and_a_spent_budget(full, words):
    old, new = workbench.versions(full)
    workbench.use_model(full, old.id, pin=True)
    workbench.set_miss_cost(full, 4)
    set_new_conditions(full, [Condition("site", MARKUP, 30, 0)])
    full = configure(full, budget={"photos": 5})
    said, scored = words(full, "Budget"), workbench.evaluate(full)
    assert f"Accuracy is {scored.figures['Accuracy']}. {scored.about}" in said
    for text in (said, "\n".join(status_lines(workbench.status(full)))):
        assert outlook(new.forecast) in text
        assert outlook(old.forecast) not in text
        for expected in ("pinned", "counts as 4 errors", "budget is spent", f"site {MARKUP}"):
            assert expected in text
    a_grade_arrives(full)
    a_grade_arrives(full)
    assert workbench.status(full).next != "workbench train"  # Which would undo the pin.


def test_a_numeric_scale_without_an_audit_says_what_its_figures_rest_on(project, drawn, words):
    project = configure(project, scale={"bounds": [0, 15, 30, 100]})
    label(project, dict(list(drawn.truth.items())[:60]))
    workbench.train(project)
    scored = workbench.evaluate(project)
    assert scored.basis == "cross-validation"
    assert scored.about in words(project, "Budget")
    for text in (words(project, "Model"), unescape(workbench.report(project).read_text())):
        assert scored.figures["Lin's concordance"] in text
        assert "This is no audit figure" in text
    assert "`" not in text
    assert "labels import" not in text
    assert "stacked generalisation" in text


def test_every_page_survives_a_new_class(full, words):
    full = configure(full, scale={"classes": [*full.scale.classes, "dead"]})
    said = words(full, *PAGES)
    assert "cannot be shown" not in said
    assert "`workbench train`" in said


def test_status_tells_numbered_classes_from_their_counts(tmp_path):
    lines = status_lines(workbench.status(workbench.init(tmp_path, classes=["0", "1"])))
    assert 'Labelled  0: "0" (0), "1" (0)' in lines


def test_imported_grades_are_shown_as_such(full, words):
    said = words(full, "Raters")
    assert "100 grades came from tables" in said
    assert "Nobody" not in said
    assert "Expert hours none timed" in words(full, "Budget")


def fake_bundle(folder, model):
    folder.mkdir(parents=True)
    described = {"model": {"id": model.id, "at": model.at}, "target": "onnx", "graphs": ["fp32"]}
    (folder / "manifest.json").write_text(json.dumps(described))
    return folder


def test_history_says_what_each_bundle_holds(full, tmp_path):
    old, new = workbench.versions(full)
    exports = full.folder / "exports"
    (exports / "current").symlink_to(fake_bundle(exports / "model-2-onnx", new))
    (fake_bundle(exports / "model-3-onnx", new) / "manifest.json").write_text('{"mod')
    record_bundle(full, fake_bundle(tmp_path / "for-paper", old))
    record_bundle(full, tmp_path / "gone")
    workbench.use_model(full, old.id)
    figure = history.bundles(full)
    assert [state.split(":")[0].split(",")[0] for state in figure.table.State] == [
        "not the model in use",
        "damaged",
        "the model in use",
        "moved",
    ]
    assert "exports/current is not the model in use" in figure.hint
    assert (
        history.models(full)
        .table.Accuracy[1]
        .startswith(workbench.evaluate(full).figures["Accuracy"])
    )


def test_damaged_files_take_no_page_down(full, words):
    (full.folder / "models" / stored_model(full, 1).file).unlink()
    (full.subfolder("reports") / "sweep.json").write_text("{")
    accuracy = workbench.evaluate(full).figures["Accuracy"]
    for title in ("Budget", "History"):
        said = words(full, title)
        assert accuracy in said
        assert "cannot be shown" not in said
    assert "sweep.json is damaged" in words(full, "Studies")


def test_a_photo_out_of_reach_says_why(full, words):
    full.db.execute("UPDATE files SET path = '/unplugged' || path")
    for title in ("Queue", "Heat maps"):
        assert "is not there. Connect its drive" in words(full, title)


def test_no_audit_photo_is_shown_beside_the_models_answer(full, drawn, monkeypatch):
    audit = {Path(photo.paths[0]).name for photo in in_audit(all_photos(full))}
    wrong = {name: "severe" if drawn.truth[name] == "healthy" else "healthy" for name in audit}
    label(full, wrong)  # So they would lead any list of mistakes.

    def names(text):
        return set(re.findall(r"leaf-\d+\.jpg", text))

    def shown(page):
        assert not page.exception
        return names("".join(one.proto.body for one in page.get("html")))

    seen = shown(render(full, monkeypatch, "Disagreements"))
    assert seen
    page = render(full, monkeypatch, "Heat maps")
    for name in ("healthy", MARKUP):
        for kind in page.radio[0].options:
            page.selectbox[0].set_value(name)
            seen |= shown(page.radio[0].set_value(kind).run())
    seen |= names(workbench.report(full).read_text())
    seen |= names((Path(workbench.explain(full, photos=30).folder) / "photos.csv").read_text())
    assert len(seen) > 40
    assert not seen & audit


def test_a_disagreement_goes_for_review(full, monkeypatch):
    first = disagreements(full, load_model(full), Labels(full))[0]
    monkeypatch.setattr("workbench.dashboard.controls.may_write", lambda: True)
    page = render(full, monkeypatch, "Disagreements")
    card = unescape(next(one.proto.body for one in page.get("html") if "<figure" in one.proto.body))
    assert f"Model: {full.scale.classes[first.predicted]} (" in card
    assert f"Expert: {full.scale.classes[first.label]}<" in card
    page.button[0].click().run()
    assert [row["photo_id"] for row in waiting_for_review(full, Labels(full))] == [first.photo.id]
    assert any("Sent for review" in one.value for one in page.caption)


@pytest.mark.parametrize("title", ["Model", "Queue", "Disagreements", "History"])
def test_beyond_loopback_it_is_read_only(season, monkeypatch, title):
    monkeypatch.setattr("streamlit.get_option", lambda name: "0.0.0.0")
    page = render(workbench.Project(season), monkeypatch, title)
    assert {button.disabled for button in page.button} == {True}
    assert any("changes nothing" in caption.value for caption in page.caption)


def test_the_map_computes_no_features(full, words):
    shutil.rmtree(full.folder / "cache")
    streamlit.cache_data.clear()
    assert "workbench report" in words(full, "Map")
    assert not list(full.folder.glob("cache/index/*"))


@pytest.fixture(scope="module")
def served(season, tmp_path_factory):
    """A real `workbench dashboard`, on a project that has no Label Studio."""
    folder = shutil.copytree(season, tmp_path_factory.mktemp("served") / "project")
    command = [*COMMAND, "-C", folder, "dashboard", "--port", str(free_port(None, 0)), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            address = json.loads(process.stdout.readline())["dashboard"]
            yield workbench.Project(folder), address
        finally:
            process.send_signal(signal.SIGINT)
    assert (process.returncode, healthy(address)) == (0, False)


def drawn_whole(page, title):
    page.get_by_role("heading", name=title, exact=True, level=1).wait_for()
    page.locator("[data-test-script-state=notRunning]").wait_for()
    assert not page.get_by_test_id("stException").count(), page.inner_text("body")
    assert "cannot be shown" not in page.inner_text("body")
    assert not page.locator("img[src=x]").count()


def go_to(page, title):
    page.get_by_role("link", name=title, exact=True).click()
    drawn_whole(page, title)


def on_first_screen(page, locator):
    box = locator.first.bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"]


def test_every_page_fits_a_laptop_and_a_phone(served, page):
    page.set_viewport_size(LAPTOP)
    page.goto(served[1])
    drawn_whole(page, "Budget")
    assert on_first_screen(page, page.get_by_test_id("stVegaLiteChart"))
    for title in PAGES:
        go_to(page, title)
        page.set_viewport_size(PHONE)
        page.wait_for_function(
            "document.querySelector('[data-testid=stMain]').scrollWidth <= window.innerWidth"
        )
        if title == "Budget":
            assert on_first_screen(page, page.get_by_text("What next?"))
        page.set_viewport_size(LAPTOP)
        if title == "Severity":
            whole = re.compile(r"\s*".join(SITES[1].split()))
            page.get_by_test_id("stVegaLiteChart").filter(has_text=whole).first.wait_for()
    go_to(page, "Model")
    with page.expect_download() as download:
        page.get_by_text("Download as CSV").nth(1).click()
    assert "'=moderate" in [row["Class"] for row in rows(download.value.path())]


def test_the_controls_work_while_grades_arrive(served, page):
    project, address = served

    def pending():
        return workbench.status(project).waiting

    page.set_viewport_size(LAPTOP)
    page.goto(f"{address}/map")
    page.get_by_label("Find a photo by its file name").fill("leaf-0007")
    page.keyboard.press("Enter")
    first = page.locator(".gallery b").first
    expect(first).to_contain_text("leaf-0007", timeout=60_000)
    drawn_whole(page, "Map")
    dot = page.locator("[aria-roledescription=circle]").last.locator(
        "xpath=preceding-sibling::*[1]"
    )
    name = re.search(r"leaf-\d+", dot.get_attribute("aria-label"))[0]
    dot.click(force=True)
    expect(first).to_contain_text(name, timeout=60_000)
    marked = page.locator("[aria-roledescription=circle][stroke='#0072b2']")
    expect(marked).to_have_attribute("aria-label", re.compile(name), timeout=60_000)
    assert on_first_screen(page, first)
    a_grade_arrives(project)
    page.get_by_role("button", name="Send more like this one").dblclick()
    page.get_by_text("Added 10 photos").wait_for()
    expect(page.get_by_role("button", name="Send more like this one")).to_be_disabled()
    assert pending() == 14

    go_to(page, "Queue")
    a_grade_arrives(project)
    expect(page.get_by_test_id("stMetricValue")).to_have_text("13", timeout=60_000)  # Unasked.
    page.get_by_label("How many more").fill("1")
    page.get_by_role("button", name="Add to the queue").dblclick()
    page.get_by_text("Added 1 photo.").wait_for()
    drawn_whole(page, "Queue")
    assert pending() == 14

    go_to(page, "Model")
    page.get_by_label("As much as this many false alarms").fill("5")
    workbench.set_miss_cost(project, 2)  # In another tab.
    page.get_by_text("The cost in use is 2.").wait_for()
    page.get_by_role("button", name="Use it in predictions and exports").click()
    page.get_by_text("The cost in use is 5.").wait_for()
    assert miss_cost(project) == 5

    go_to(page, "History")
    page.get_by_role("combobox").click()
    page.get_by_role("option", name="1").click()
    a_grade_arrives(project)
    page.get_by_role("button", name="Use this model").click()
    page.get_by_text("Model 1 is in use and pinned").wait_for()
    assert workbench.train(project, unattended=True).id == 3
    page.get_by_text("is pinned.").wait_for()  # The new model's verdict, whole.
    assert version(project).id == 1


def test_the_report_stands_alone_on_paper(full, page):
    requests, scored = [], workbench.evaluate(full)
    page.on("request", lambda request: requests.append(request.url))
    path = workbench.report(full)
    page.emulate_media(media="print")
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 50)")
    assert page.locator(".gallery img").count() >= 4
    assert page.locator("img.chart").count() == page.locator("img.chart + table").count() >= 4
    text = page.inner_text("body")
    for expected in (MARKUP, scored.about, *scored.figures.values(), "not been checked"):
        assert expected in text
    assert workbench.evaluate(full, 1).figures["Accuracy"] in page.inner_text(
        "img.chart[alt^=Labels] + table"
    )
    assert not re.search(r"workbench [a-z]|`|\b1 photos", text)


def test_the_report_replaces_only_its_own(project, drawn, tmp_path):
    out = tmp_path / "season.html"
    photo = next(drawn.photos.iterdir())
    for path, why in [(tmp_path / "a.pdf", "print the report"), (photo, "project's photos")]:
        with pytest.raises(workbench.WorkbenchError, match=why):
            workbench.report(project, path, force=True)
    assert not (tmp_path / "a.pdf").exists()
    workbench.report(project, out)
    assert "`" not in workbench.report(project, out).read_text()
    out.write_text("mine")
    with pytest.raises(workbench.WorkbenchError, match="--force"):
        workbench.report(project, out)
    assert out.read_text() == "mine"
    assert "Methods" in workbench.report(project, out, force=True).read_text()
