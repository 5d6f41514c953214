"""Projects that releases have stored must open, whole, for ever. Never make a fixture again."""

import json

import pytest

import workbench
from tests.helpers import ROOT, render, rows
from workbench.analysis.results import Comparison, Explanation, Sweep
from workbench.analysis.saved import latest
from workbench.store.answers import Labels

FIXTURES = sorted((ROOT / "tests" / "stored").glob("*.zip"))


@pytest.mark.parametrize("archive", FIXTURES, ids=lambda path: path.stem)
def test_it_opens_and_its_model_still_gives_the_same_answers(archive, tmp_path):
    expected = json.loads(archive.with_suffix(".json").read_text())
    project = workbench.restore(archive, tmp_path / "project")
    status = workbench.status(project)
    assert {key: getattr(status, key) for key in expected["status"]} == expected["status"]
    assert Labels(project).of == expected["labels"]
    assert workbench.add(project, [project.folder / "photos"]).added == 0
    workbench.predict(project, [project.folder / "photos"], tmp_path / "out.csv")
    found = [float(row["p_healthy"]) for row in rows(tmp_path / "out.csv")]
    assert found == pytest.approx(expected["p_healthy"], abs=0.02)
    assert len(workbench.pick(project, 2).photos) == 2


def test_stored_studies_are_still_shown(tmp_path, monkeypatch):
    project = workbench.restore(FIXTURES[1], tmp_path / "project")
    page = render(project, monkeypatch, "Studies")
    assert not page.exception
    assert not page.error
    assert [one.kind for one in workbench.versions(project)] == ["quick", "recipe", "trial"]
    assert all(latest(project, kind) for kind in (Comparison, Sweep, Explanation))


def test_backup_and_restore_overwrite_nothing(project, tmp_path):
    (tmp_path / "thesis.zip").write_text("mine")
    with pytest.raises(workbench.WorkbenchError, match="--force"):
        workbench.backup(project, tmp_path / "thesis.zip")
    with pytest.raises(workbench.WorkbenchError, match="not empty"):
        workbench.restore(FIXTURES[0], project.folder)
