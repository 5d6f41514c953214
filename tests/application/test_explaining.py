from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import workbench
from tests.helpers import real, rows, small_project
from workbench.analysis import attention


def test_statistics_of_a_known_map():
    regions, heat = np.zeros((10, 10), np.uint8), np.zeros((10, 10), np.float32)
    regions[:5], regions[0], heat[:2], heat[9] = 1, 2, 1, 0.7
    shares, areas, coverage = attention.measured(heat, regions)
    assert (shares.tolist(), areas.tolist(), coverage) == ([0, 0.5, 0.5], [0.5, 0.4, 0.1], 0.2)
    assert attention.Look("", "", 0, 1, heat, shares, areas, coverage).entropy == 1


def test_it_warns_of_a_site_that_follows_the_grade_and_of_nothing_else(trained, drawn, tmp_path):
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
    assert (
        everything.photos == 200 == sum(a.photos for a in found.attention[1:] if a.label == "all")
    )
    assert sum(spread.mean for spread in everything.shares.values()) == pytest.approx(1)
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
