import json
import shutil

import pytest

import workbench
from exporters.runtime.bundle import Bundle
from tests.devices import on_jetson, spoil
from tests.helpers import configure, label, rows
from workbench.commands import publishing, small_models
from workbench.commands.publishing import publish
from workbench.commands.small_models import keep_small_model
from workbench.store.versions import SMALL, version


def delivered(project):
    return Bundle(project.folder / "exports" / "current").manifest["model"]


def test_passes_send_a_jetson_a_small_model_and_keep_it_small(
    project, drawn, tmp_path, monkeypatch
):
    monkeypatch.setattr("workbench.deployment.exporting.SAMPLE", 16)
    project = configure(project, jobs={"target": "jetson-tx2", "heavy_minutes": 0.05, "queue": 0})
    monkeypatch.setattr(small_models, "LEAST_LEARNT", 0)  # Three seconds teach little.
    truth = list(drawn.truth.items())
    label(project, dict(truth[:100]))
    assert workbench.run(project).failed == []
    first, current = delivered(project), project.folder / "exports" / "current"
    assert (first["kind"], version(project).kind) == (SMALL, "quick")
    assert (current / "model.onnx").stat().st_size < 20e6

    spoil(drawn.photos / "leaf-0000.jpg", tmp_path)
    photos = [tmp_path / "black.jpg", *sorted(drawn.photos.iterdir())[:10]]
    done = on_jetson("jetson-tx2", current / "predict.py", *photos, "--out", tmp_path / "out.csv")
    black, *leaves = rows(tmp_path / "out.csv")
    assert (black["label"], black["flag"]) == ("cannot grade", "too dark"), done.stderr
    assert {row["label"] for row in leaves} <= set(project.scale.classes)

    taught = []
    monkeypatch.setattr("workbench.training.fitting.distil", lambda *a, **k: taught.append(a[1]))
    label(project, dict(truth[100:110]))
    workbench.train(project)
    assert (list(publish(project)), taught, delivered(project)) == ([], [], first)
    list(keep_small_model(project, heavy=True))
    assert len(taught) == 1
    label(project, dict(truth))
    workbench.train(project)
    list(publish(project))
    assert len(taught) == 2
    workbench.use_model(project, 1, pin=True)  # Its own student needs no new lesson.
    assert (list(publish(project)), len(taught), delivered(project)) == ([], 2, first)

    workbench.train(project)
    monkeypatch.setattr(small_models, "LEAST_LEARNT", 2)
    student = version(project, first["id"])
    monkeypatch.setattr("workbench.training.fitting.distil", lambda *a, **k: student)
    with pytest.raises(workbench.WorkbenchError, match="is not delivered"):
        list(keep_small_model(project, heavy=True))
    assert (small_models.small_model(project), list(publish(project))) == (None, [])


def test_a_renamed_class_reaches_predict_and_the_bundle_and_only_our_bundles_go(
    trained, drawn, tmp_path, monkeypatch
):
    list(publish(trained))
    exports = trained.folder / "exports"
    names = ["model-7-onnx", "model-8-onnx", "model-9-onnx", "model-for-paper"]
    for name in names:
        shutil.copytree(exports / "model-1-onnx", exports / name)
    (exports / "model-8-onnx" / "grades.csv").write_text("mine")
    trained.remember(publishing.PUBLISHED, [*names[:2], "model-1-onnx"])
    monkeypatch.setattr(publishing, "KEPT_BUNDLES", 1)

    classes = ["healthy", "slight", "moderate", "severe"]
    project = configure(trained, scale={"classes": classes, "renamed": {"mild": "slight"}})
    assert list(publish(project)) == ["Exported model 1."]
    assert json.loads((exports / "current" / "manifest.json").read_text())["classes"] == classes
    assert {path.name for path in exports.iterdir()} == {"current", "model-1-onnx", *names[1:]}
    workbench.predict(project, [drawn.photos], tmp_path / "out.csv")
    assert {row["label"] for row in rows(tmp_path / "out.csv")} == set(classes)
    assert "p_slight" in rows(tmp_path / "out.csv")[0]

    project = configure(project, scale={"bounds": [0, 15, 30, 100]})
    workbench.predict(project, [drawn.photos], tmp_path / "out.csv")
    for row in rows(tmp_path / "out.csv"):
        assert list(row)[-4:] == ["value", "low", "high", "flag"]
        assert 0 <= float(row["low"]) <= float(row["value"]) <= float(row["high"]) <= 100
        if float(row["p_severe"]) > 0.5:
            assert float(row["value"]) > 30
    list(publish(project))
    assert Bundle(exports / "current").grades.header == list(rows(tmp_path / "out.csv")[0])
