import shutil

import numpy as np
import pytest
import timm
import tomlkit

import workbench
from exporters.runtime import engines
from exporters.runtime.bundle import Bundle
from tests.helpers import SMALL_BACKBONE, by_name, label, on_device, rows
from workbench.features.trunk import Trunk
from workbench.models.storing import load_model
from workbench.reports import severity
from workbench.store.answers import Labels
from workbench.store.audit import record_sample
from workbench.store.photos import all_photos
from workbench.training import networks
from workbench.training.datasets import Dataset
from workbench.training.learner import Learner
from workbench.training.recipe import READY, Network, Stage, read_recipe

FEW_STEPS = [{"layers": 0, "epochs": 1, "rate": 3e-3}, {"layers": 40, "epochs": 4, "rate": 1e-3}]
TINY = {
    "aim-net": {
        "pretraining": {
            "epochs": 1,
            "batch": 16,
            "large_crop": 48,
            "small_crop": 32,
            "small_crops": 1,
        },
        "head": {"trials": 2, "epochs": 15},
    },
    "thrips": {"network": {"stages": FEW_STEPS}},
    "pseudo-ensemble": {
        "network": {
            "folds": 2,
            "cycles": 1,
            "batch": 16,
            "stages": [{"epochs": 4, "head_rate": 1e-2}],
        },
        "pseudo_labels": {"rounds": 2},
    },
    "pestdetnet": {
        "backbones": [SMALL_BACKBONE] * 2,
        "gate": {"backbone": SMALL_BACKBONE, "rare_below": 0.7},
        "network": {"batch": 16, "stages": FEW_STEPS},
    },
}


def tiny(name, folder):
    """The ready recipe, copied as a user would and scaled down further."""
    path = workbench.copy_recipe(name, folder / f"{name}.toml")
    values = tomlkit.parse(path.read_text()).unwrap()
    values["laptop"] = {"backbones": [SMALL_BACKBONE], "size": 64} | TINY[name]
    path.write_text(tomlkit.dumps(values))
    return path


@pytest.mark.parametrize("laptop", [True, False])
@pytest.mark.parametrize("name", READY)
def test_ready_recipes_name_weights_that_timm_publishes(name, laptop):
    recipe = read_recipe(name, laptop)
    names = [*recipe.backbones, *([recipe.gate.backbone] if recipe.gate else [])]
    assert set(names) <= set(timm.list_pretrained())
    assert workbench.list_recipes()[name] == recipe.about


@pytest.mark.parametrize("name", TINY)
def test_each_recipe_learns_predicts_explains_and_exports(
    project, drawn, tmp_path, name, monkeypatch
):
    photos, folds, run = by_name(project), [], networks.Training.run
    given = {f: g for n, (f, g) in enumerate(drawn.truth.items()) if n < 150 or photos[f].audit}
    label(project, given)
    record_sample(project, Labels(project).of, 1.0)

    def spy(self):
        folds.append(self._fold)
        return run(self)

    monkeypatch.setattr(networks.Training, "run", spy)
    model = workbench.train_recipe(project, tiny(name, tmp_path), laptop=True)
    for fold in folds:
        learnt = [
            fold.dataset.photos[row] for row in (*fold.dataset.labelled, *fold.dataset.guessed)
        ]
        assert {
            fold.dataset.photos[row].group_id for row in (*fold.validation, *fold.held_out)
        }.isdisjoint(p.group_id for p in learnt)
        assert not any(photo.audit for photo in learnt)
        assert not set(fold.validation) & set(fold.held_out)
    said = {
        "aim-net": "2 trials chose",
        "pestdetnet": "gate names severe",
        "pseudo-ensemble": "% without",
    }
    assert said.get(name, "scaled down") in model.verdict
    assert workbench.evaluate(project).accuracy.value > 0.5
    assert workbench.status(project).next != "workbench train"
    stored = {
        b.weights
        for v in workbench.versions(project)
        for b in load_model(project, v.id).encoder.branches
    }
    assert {path.name for path in project.folder.glob("models/backbone-*")} == stored

    assert severity.figures(workbench.Project(project.folder, may_embed=False))[0].table is not None

    files = sorted(drawn.photos.iterdir())[:12]
    workbench.predict(project, files, tmp_path / "out.csv")
    expected = np.array(
        [[float(v) for k, v in r.items() if k.startswith("p_")] for r in rows(tmp_path / "out.csv")]
    )
    bundle = Bundle(workbench.export(project, "jetson-tx2", heat_maps=True).folder)
    graded = engines.best_pipeline(bundle)[0].grade_files(list(map(str, files)), print)
    assert np.allclose([one.probabilities for one in graded], expected, atol=0.02)
    assert workbench.explain(project, files).photos == 12


def test_frozen_layers_keep_their_weights_and_statistics():
    trunk, rng = Trunk(SMALL_BACKBONE, (64, 64)), np.random.default_rng(0)
    before = {name: value.clone() for name, value in trunk.state_dict().items()}
    pixels = rng.integers(0, 255, (8, 64, 64, 3), dtype=np.uint8)
    dataset = Dataset([], pixels, np.eye(2)[[0, 1] * 4], np.arange(8), np.arange(0))
    list(
        Learner(trunk, (64, 64), 2, Network()).fit(dataset, Stage(layers=2, epochs=8), 60, 0, None)
    )
    changed = {n.rsplit(".", 1)[0] for n, v in trunk.state_dict().items() if not v.equal(before[n])}
    assert changed == {"body.model.blocks.5.0.conv", "body.model.blocks.5.0.bn1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[network]\nbtach = 3", "network.btach"),
        ("[head]\n[network]", "not both"),
        ("size = 224\n[laptop]\nsize = 1", r"\[laptop\]"),
        ('preprocess = ["detector"]', "workbench detector"),
        ('backbones = ["resnet5"]', "Close names"),
        ("size = ", "must be TOML"),
        ("", "not a recipe"),
    ],
)
def test_a_slip_in_a_recipe_is_named(trained, tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(workbench.WorkbenchError, match=message):
        workbench.train_recipe(trained, tmp_path / "mine.toml", laptop=False)
    assert len(workbench.versions(trained)) == 1


@pytest.mark.slow
def test_compare_tells_a_worse_method_and_resumes(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.analysis.comparing.STRESSED_PER_FOLD", 6)
    (tmp_path / "blurry.toml").write_text(f'backbones = ["{SMALL_BACKBONE}"]\nsize = 32')
    found = workbench.compare(trained, 1, tmp_path / "blurry.toml")
    accuracy = found.figures[0]
    assert accuracy.photos == sum(not photo.audit for photo in all_photos(trained))
    assert (accuracy.difference.low > 0, accuracy.p < 0.05) == (True, True)
    assert len({one.second for one in found.stress}) > 1
    assert len(workbench.versions(trained)) == 1
    monkeypatch.delattr("workbench.analysis.comparing.fit")
    assert workbench.compare(trained, 1, tmp_path / "blurry.toml") == found
    monkeypatch.undo()
    monkeypatch.setattr("workbench.analysis.comparing.STRESSED_PER_FOLD", 6)
    assert workbench.compare(trained, 1, "default").figures[0].p == 1


def test_sweep_resumes_and_takes_a_devices_latencies(trained, tmp_path, monkeypatch):
    found = workbench.sweep(trained, [SMALL_BACKBONE, "no_such_net"], [32, 96])
    small, large = found.trials
    assert list(found.failed) == ["no_such_net at 32", "no_such_net at 96"]
    assert found.decisions["Most accurate"] == large.model
    assert workbench.status(trained).model.id == 1
    assert len(workbench.budget_curve(trained)) == 1
    monkeypatch.delattr("workbench.analysis.sweeping.fit")
    assert workbench.sweep(trained, [SMALL_BACKBONE], [96, 32]).trials == found.trials

    device = shutil.copytree(
        trained.folder / f"exports/sweep/model-{small.model}-onnx", tmp_path / "b"
    )
    on_device(device / "benchmark.py", "--repeats", "1", "--table", tmp_path / "ms.csv")
    assert [
        t.ms is None for t in workbench.sweep(trained, latencies=tmp_path / "ms.csv").trials
    ] == [False, True]
    (tmp_path / "ms.csv").write_text(f"Model;Latency\n{small.model};12,5\n{large.model};70 ms\n")
    timed = workbench.sweep(trained, latencies=tmp_path / "ms.csv")
    assert ([one.ms for one in timed.trials], timed.decisions["Real time"]) == (
        [12.5, 70],
        small.model,
    )
    assert (trained.folder / "reports" / "sweep.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "ms.csv").write_text(f'model,ms\n{small.model},"1,250"\n')
    with pytest.raises(workbench.WorkbenchError, match="row 2"):
        workbench.sweep(trained, latencies=tmp_path / "ms.csv")
    assert "Which model to take" in workbench.report(trained).read_text()
