"""The report, on paper and on disk."""

import re

import pytest

import workbench
from tests.dashboards import MARKUP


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
