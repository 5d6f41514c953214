import shutil

import pytest

import workbench
from tests.dashboards import MARKUP, SITES
from tests.helpers import (
    configure,
    grade_a_batch,
)


@pytest.fixture(scope="session")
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
