from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import workbench
from tests.helpers import configure, grade_a_batch, real, rows, small_project
from workbench.analysis import attention, shortcuts
from workbench.analysis.results import Explanation
from workbench.analysis.saved import latest


def test_statistics_of_a_known_map():
    regions, heat = np.zeros((10, 10), np.uint8), np.zeros((10, 10), np.float32)
    regions[:5], regions[0], heat[:2], heat[9] = 1, 2, 1, 0.7
    shares, areas, coverage = attention.measured(heat, regions)
    assert (shares.tolist(), areas.tolist(), coverage) == ([0, 0.5, 0.5], [0.5, 0.4, 0.1], 0.2)
    assert attention.Look("", "", 0, 1, heat, shares, areas, coverage).entropy == 1


def test_it_warns_of_a_site_that_follows_the_grade_and_of_nothing_else(
    trained, drawn, tmp_path, monkeypatch
):
    table = [
        f"{name},{grade == 'healthy'},2026-05-0{n % 7 + 1}"
        for n, (name, grade) in enumerate(drawn.truth.items())
    ]
    (tmp_path / "sites.csv").write_text("\n".join(["file,site,date", *table]))
    workbench.add(trained, [drawn.photos], tmp_path / "sites.csv")
    found = workbench.explain(trained, label="Severe")
    (warning,) = found.warnings
    assert warning.startswith("The grade goes with the site")
    assert found.background.pull.high < 0.05
    assert found.on_lesions.share.low > found.on_lesions.by_chance.high
    everything = found.attention[0]
    assert everything.photos == sum(a.photos for a in found.attention[1:] if a.label == "all")
    assert everything.photos == 200 - workbench.status(trained).audit_photos
    assert sum(spread.mean for spread in everything.shares.values()) == pytest.approx(1)
    monkeypatch.setattr(shortcuts, "background_check", lambda *_: None)  # Slow, and done above.
    trial = configure(trained, trial={"treatment": "Site"})
    assert not workbench.explain(trial, photos=1, out=tmp_path / "trial").warnings
    pictures = {row["picture"] for row in rows(Path(found.folder) / "photos.csv")} - {""}
    assert pictures == {path.name for path in Path(found.folder).glob("*.jpg")} != set()


def test_the_background_warning_fires_on_tea(tmp_path):
    photos = real("tea") / "photos"
    project = small_project(tmp_path, sorted(p.name for p in photos.iterdir()), ordered=False)
    workbench.add(project, sorted(photos.glob("*/*"))[::5], labels_from_folders=True)
    workbench.train(project)
    (warning,) = workbench.explain(project, photos=8).warnings
    assert "leans on the background" in warning


def test_masks_are_used_and_checked(trained, drawn, tmp_path):
    Image.new("L", (32, 24), 2).save(tmp_path / "LEAF-0003.png")
    found = workbench.explain(trained, [drawn.photos], masks=tmp_path, out=tmp_path / "out")
    assert (found.photos, found.attention[0].shares["lesion"].mean) == (1, 1)
    Image.new("L", (32, 24), 255).save(tmp_path / "LEAF-0003.png")
    with pytest.raises(workbench.WorkbenchError, match="0 for background"):
        workbench.explain(trained, [drawn.photos], masks=tmp_path)


def test_only_a_plain_explanation_is_the_projects_study(project, drawn, tmp_path):
    grade_a_batch(project, drawn.truth, 20)
    workbench.train(project)
    study = workbench.explain(project, photos=6)
    files = {path: path.read_bytes() for path in Path(study.folder).iterdir()}
    workbench.explain(project, label="severe", photos=3)
    workbench.explain(project, [drawn.photos / "leaf-0003.jpg"])
    assert latest(project, Explanation) == study
    assert files == {path: path.read_bytes() for path in Path(study.folder).iterdir()}
    assert "The background was not checked" in workbench.report(project).read_text()

    (tmp_path / "photos.csv").write_text("mine")
    with pytest.raises(workbench.WorkbenchError, match="--force"):
        workbench.explain(project, out=tmp_path, photos=3)
    assert (tmp_path / "photos.csv").read_text() == "mine"
    for force in (True, False):
        workbench.explain(project, out=tmp_path, photos=3, force=force)
    picture = next(tmp_path.glob("class-*.jpg"))
    picture.write_text("annotated for the paper")
    with pytest.raises(workbench.WorkbenchError, match="was changed"):
        workbench.explain(project, out=tmp_path, photos=3)
    assert picture.read_text() == "annotated for the paper"


def test_a_treatments_effect_is_no_shortcut():
    def warned(grade, trial):
        """Four sites, of which two are sprayed, each seen on two dates."""
        photos = [
            SimpleNamespace(id=n, group_id=n, site=f"site {n % 4}", day=f"day {n // 80}")
            for n in range(160)
        ]
        treatments = {n: "sprayed" if n % 4 < 2 else "control" for n in range(160) if trial}
        found = shortcuts.confounders(photos, {n: grade(n) for n in range(160)}, treatments)
        return [words.split(" (")[0].split()[-1] for words in shortcuts.warnings(None, found)]

    def by_treatment(n):
        return 0 if n % 4 < 2 else 1 + n // 80

    assert warned(by_treatment, trial=False) == ["date", "site"]
    assert warned(by_treatment, trial=True) == []
    assert warned(lambda n: n % 2, trial=True) == ["site"]
