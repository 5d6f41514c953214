import re
import shutil

import pytest

import workbench
from tests.helpers import configure, grade_a_batch, render, rows, small_project
from workbench.commands import dashboard_server as server
from workbench.dashboard.app import PAGES
from workbench.reports import severity
from workbench.store.versions import miss_cost

MARKUP = "<img src=x onerror=alert(1)>**b**"


@pytest.fixture
def full(project, drawn, tmp_path):
    classes = ["healthy", "mild", "=moderate", MARKUP]
    project = configure(
        project, scale={"classes": classes, "renamed": {"moderate": classes[2], "severe": MARKUP}}
    )
    table = [
        f"{name},{'hot' if grade == 'severe' else 'cool'},2026-05-0{len(grade)}"
        for name, grade in drawn.truth.items()
    ]
    (tmp_path / "sites.csv").write_text("\n".join(["file,site,date", *table]))
    workbench.add(project, [drawn.photos], tmp_path / "sites.csv")
    grade_a_batch(project, drawn.truth, 100)
    workbench.train(project)
    workbench.pick(project, 5)
    return project


def visit(page, address, title):
    page.goto(f"{address}/{'' if title == 'Budget' else title.lower().replace(' ', '-')}")
    page.get_by_role("heading", name=title, exact=True, level=1).wait_for()
    page.locator("[data-test-script-state=notRunning]").wait_for()
    assert not page.get_by_test_id("stException").count(), page.inner_text("body")
    assert not page.locator("img[src=x]").count()


def test_every_page_empty_says_what_to_do(tmp_path, page):
    with server.dashboard_server(small_project(tmp_path)) as (address, _):
        for title in PAGES:
            visit(page, address, title)
            page.get_by_test_id("stAlert").filter(has_text="workbench ").first.wait_for()


def test_every_page_full_and_both_controls(full, page):
    with server.dashboard_server(full) as (address, _):
        for title in PAGES:
            visit(page, address, title)
            page.get_by_test_id(
                re.compile("st(VegaLiteChart|DataFrame|Image|Alert)$")
            ).first.wait_for()
            assert "cannot be shown" not in page.inner_text("body")
        visit(page, address, "Severity")
        with page.expect_download() as download:
            page.get_by_text("Download as CSV").first.click()
        assert "'=moderate" in [row["Class"] for row in rows(download.value.path())]

        visit(page, address, "Model")
        page.get_by_label("As much as this many false alarms").fill("5")
        page.get_by_role("button", name="Use it in predictions and exports").click()
        page.get_by_text("The cost in use is 5.").wait_for()
        assert miss_cost(full) == 5

        visit(page, address, "Map")
        page.get_by_label("Or find a photo by its file name").fill("leaf-0007")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Send more like this one").click()
        page.get_by_text("10 photos were added to the queue").wait_for()
        assert workbench.status(full).waiting == 15


def test_beyond_loopback_it_is_read_only(full, monkeypatch):
    monkeypatch.setattr("streamlit.get_option", lambda name: "0.0.0.0")
    page = render(full, monkeypatch, "Model")
    assert page.button[0].disabled
    assert any("changes nothing" in caption.value for caption in page.caption)


def test_no_page_embeds(full, monkeypatch):
    shutil.rmtree(full.folder / "cache")
    assert "workbench report" in render(full, monkeypatch, "Budget").text[0].value
    workbench.report(full)
    assert not render(full, monkeypatch, "Map").warning


def test_severity_comes_from_all_photos(full, drawn):
    table = severity.figures(full)[0].table.set_index(["Site", "Class"])
    assert table.Photos["hot", MARKUP] == list(drawn.truth.values()).count("severe")
    assert table.Share["hot", MARKUP] > 0.7 > 0.1 > table.Share["cool", MARKUP]


def test_the_report_needs_nothing_else_and_keeps_text_as_text(full, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    path = workbench.report(full)
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert (
        page.evaluate("[...document.images].map(image => image.naturalWidth > 300)") == [True] * 6
    )
    assert MARKUP in page.inner_text("body")
    assert "Bayesian bootstrap" in page.inner_text("body")
