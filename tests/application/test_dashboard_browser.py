"""A real `workbench dashboard` in a browser."""

import json
import re
import shutil
import signal
import subprocess

import pytest
from playwright.sync_api import expect

import workbench
from tests.dashboards import SITES, a_grade_arrives
from tests.helpers import (
    COMMAND,
    rows,
)
from workbench.dashboard.app import PAGES
from workbench.store.versions import miss_cost, version
from workbench.support.processes import free_port, healthy

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}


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
