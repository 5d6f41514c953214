"""What each page of the dashboard says."""

import json
import re
import shlex
import shutil
from html import unescape
from pathlib import Path

import pytest
import streamlit
from streamlit.testing.v1 import AppTest

import workbench
from tests.dashboards import MARKUP, a_grade_arrives
from tests.helpers import (
    configure,
    grade_a_batch,
    label,
    render,
    small_project,
)
from workbench.analysis.examples import disagreements
from workbench.cli import main
from workbench.dashboard.app import PAGES
from workbench.models.storing import load_model
from workbench.reports import history
from workbench.reports.wording import outlook, status_lines
from workbench.store.answers import Labels
from workbench.store.bundles import record_bundle
from workbench.store.conditions import Condition, set_new_conditions
from workbench.store.photos import all_photos
from workbench.store.queue import waiting_for_review
from workbench.store.splits import in_audit
from workbench.store.versions import stored_model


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
