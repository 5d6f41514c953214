import json
import os
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

import workbench
from tests.helpers import COMMAND, needs, small_project
from workbench.commands.demo.leaves import draw_set
from workbench.store.access import stored
from workbench.support.processes import healthy

SERVING = ("test_compose", "test_faults")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
for variable in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"):
    os.environ.pop(variable, None)  # Tests talk only to servers that they start.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Servers take their usual ports, so one worker runs every test that starts one."""
    for item in items:
        if {"server", "browser"} & set(item.fixturenames) or item.path.stem in SERVING:
            item.add_marker(pytest.mark.xdist_group("servers"))


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    photos, labels = draw_set(tmp_path_factory.mktemp("drawn"), 200)
    truth = dict(line.split(",") for line in labels.read_text().splitlines()[1:])
    return SimpleNamespace(photos=photos, labels=labels, truth=truth)


@pytest.fixture(scope="session")
def template(tmp_path_factory, drawn):
    project = small_project(tmp_path_factory.mktemp("template"))
    workbench.add(project, [drawn.photos])
    return project.folder


@pytest.fixture
def project(template, tmp_path):
    """200 drawn leaves, and no labels."""
    copy = workbench.Project(shutil.copytree(template, tmp_path / "project"))
    copy.remember("name", os.urandom(8).hex())
    return copy


@pytest.fixture(scope="session")
def trained_template(tmp_path_factory, template, drawn):
    project = workbench.Project(shutil.copytree(template, tmp_path_factory.mktemp("t") / "project"))
    workbench.import_labels(project, drawn.labels)
    workbench.train(project)
    return project.folder


@pytest.fixture
def trained(trained_template, tmp_path):
    """The same leaves, all labelled, with a model."""
    copy = workbench.Project(shutil.copytree(trained_template, tmp_path / "trained"))
    copy.remember("name", os.urandom(8).hex())
    return copy


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real `workbench up`, on an empty project. Other projects use it as an existing server."""
    project = workbench.init(
        tmp_path_factory.mktemp("served"),
        classes=["healthy", "very_low", "low", "high", "very_high"],
        size=192,
    )
    command = [*COMMAND, "-C", project.folder, "up", "--no-schedule", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            printed, access = json.loads(process.stdout.readline()), stored(project, "managed")
            yield SimpleNamespace(**vars(access), printed=printed, project=project)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert not healthy(f"{access.url}/health")
    assert not healthy(printed["dashboard"])


@pytest.fixture(scope="session")
def browser():
    program = needs(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with sync_playwright() as playwright:
        # Only loopback resolves, so no page can call out.
        flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1400, "height": 950}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()
