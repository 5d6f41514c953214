import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import workbench
from active_learning.patches import unpacked
from tests.helpers import (
    SMALL_BACKBONE,
    TWO_PROCESSES,
    by_name,
    configure,
    grade_a_batch,
    label,
    small_project,
)
from workbench.commands.demo.leaves import draw_set
from workbench.features.decoding import decoded, view_of
from workbench.features.network import BackboneNetwork
from workbench.features.spec import NETWORK_BRANCH, Branch, stock_encoder, working_encoder
from workbench.features.trunk import Trunk
from workbench.models.grader import Grader
from workbench.models.storing import load_model
from workbench.store.backbones import backbones, update_backbone
from workbench.store.photos import all_photos
from workbench.store.versions import stored_model
from workbench.training import ensembles, pipeline, workspace
from workbench.training.candidates import add_candidate
from workbench.training.datasets import Dataset
from workbench.training.learner import Learner
from workbench.training.networks import Training
from workbench.training.recipe import Network
from workbench.training.students import UNTRAINED

SECONDS = 1 / 60


@pytest.fixture
def stored_keys(monkeypatch):
    """The ids of the photos that training decodes."""
    seen, original = set(), workspace.pixel_store

    def spy(*arguments):
        keys, pixels = original(*arguments)
        seen.update(key.split(":")[0] for key in keys)
        return keys, pixels

    monkeypatch.setattr(workspace, "pixel_store", spy)
    return seen


@pytest.fixture
def few_epochs(monkeypatch):
    steps = Dataset.steps
    monkeypatch.setattr(
        Dataset, "steps", lambda self, epochs, batch: steps(self, epochs / 8, batch)
    )


def test_swav_sees_no_audit_photo_and_waits_for_labels(project, drawn, tmp_path, stored_keys):
    extra, _ = draw_set(tmp_path / "extra", 12, seed=5)
    done = workbench.pretrain(project, SECONDS, extra=[drawn.photos, extra])
    assert not stored_keys & {photo.id for photo in all_photos(project) if photo.audit}
    assert done.photos == 200 - workbench.status(project).audit_photos + 12
    assert "Waiting" in done.backbone.verdict
    assert working_encoder(project) == stock_encoder(project)
    workbench.add(project, [extra])
    assert not any(p.audit for p in all_photos(project) if p.id in stored_keys)

    first, groups = all_photos(project)[0].id, {p.id: p.group_id for p in all_photos(project)}
    alike = workbench.similar(project, first, 100)
    workbench.use_backbone(project, 1, "replace")
    assert workbench.similar(project, first, 100) != alike
    assert {photo.id: photo.group_id for photo in all_photos(project)} == groups
    grade_a_batch(project, drawn.truth | {f"leaf-{n:04}.jpg": "mild" for n in range(12)})
    workbench.train(project)
    assert load_model(project).encoder.branches[-1].weights
    workbench.use_backbone(project, 1, "off")
    assert [p.id for p in workbench.similar(project, first, 100)] == [p.id for p in alike]
    assert working_encoder(project) == stock_encoder(project)

    other = small_project(tmp_path / "other", seed=1)
    workbench.add(other, [drawn.photos])
    assert (
        workbench.pretrain(other, SECONDS, start_from=project.folder).backbone.name
        == SMALL_BACKBONE
    )
    assert not any(photo.audit for photo in all_photos(other) if photo.id in stored_keys)


def test_a_backbone_gets_in_only_where_the_labels_show_a_gain(project, drawn):
    label(project, drawn.truth)
    add_candidate(project, Branch(SMALL_BACKBONE, zoom=0.3))
    assert "not in use" in workbench.train(project).verdict
    blurry = configure(
        project, features={"colour": False, "backbones": [{"name": SMALL_BACKBONE, "zoom": 0.3}]}
    )
    add_candidate(blurry, Branch("colour"))
    assert "Backbone 2 is in use" in workbench.train(blurry).verdict
    assert Branch("colour") in load_model(blurry).encoder.branches


def test_heavy_passes_try_swav_once_and_go_on_only_where_it_won(project, drawn, monkeypatch):
    def runs_swav():
        done = workbench.run(project, heavy=True)
        assert not done.failed
        return any(line.startswith("Ran SwAV") for line in done.done)

    project = configure(project, jobs={"heavy_minutes": SECONDS, "queue": 0})
    monkeypatch.setattr("workbench.commands.passes.PRETRAIN_FROM", 200)
    monkeypatch.setattr("workbench.commands.passes.publish", lambda project: [])
    assert not runs_swav()
    grade_a_batch(project, drawn.truth, 80)
    assert runs_swav()
    (backbone,) = backbones(project)
    assert "held-out labels" in backbone.verdict
    for use, photos_then, due in (("off", 100, False), ("join", 101, False), ("join", 100, True)):
        update_backbone(project, replace(backbone, use=use))
        project.remember("photos at pretraining", photos_then)
        assert runs_swav() == due


def test_finetuning_then_distilling(project, drawn, stored_keys, few_epochs, tmp_path):
    audit = {name: drawn.truth[name] for name, photo in by_name(project).items() if photo.audit}
    grade_a_batch(project, drawn.truth, 130)
    tuned = workbench.finetune(project, backbone=SMALL_BACKBONE, size=64, members=2)
    assert not stored_keys & {by_name(project)[name].id for name in audit}
    assert ("is ahead of" in tuned.verdict) == (project.recall("network") == tuned.id - 1)
    assert "held-out labels it changes the log loss" in tuned.verdict
    assert len(load_model(project).encoder.branches) == 4
    network = load_model(project, tuned.id - 1)
    assert np.mean([row[0] >= 0 for row in network.held_out.values()]) == pytest.approx(
        0.4, abs=0.1
    )
    assert workbench.evaluate(project).accuracy.value > 0.7

    twin = workbench.Project(shutil.copytree(project.folder, tmp_path / "twin"))
    project.remember("network", tuned.id - 1)
    twin.remember("network", None)
    assert workbench.pick(project, 10) == workbench.pick(twin, 10)
    small = workbench.distil(project, backbone=SMALL_BACKBONE)
    assert (small.kind, len(load_model(project).encoder.branches)) == ("small", 1)
    assert workbench.evaluate(project).accuracy.value > 0.6
    assert all(stored_model(project, one.id).recipe for one in workbench.versions(project))
    model, photos = load_model(project), all_photos(project)[:16]
    (pixels,) = decoded(project, photos, view_of(project, model.encoder), "")
    cached = np.array(list(model.probabilities(project, photos).values()))
    assert (
        np.abs(
            Grader(project, model).probabilities(np.stack(list(pixels.values()))) - cached
        ).mean()
        < 0.02
    )


def test_a_network_that_had_no_time_to_learn_gives_way_to_frozen_heads(trained):
    small = workbench.distil(trained, 0.001, SMALL_BACKBONE)
    (branch,) = load_model(trained).encoder.branches
    assert (small.kind, branch.weights, UNTRAINED in small.verdict) == ("small", None, True)
    assert workbench.evaluate(trained).accuracy.value > 0.7
    assert not list(trained.folder.glob("models/backbone-*"))


@pytest.mark.parametrize("ordered", [True, False])
def test_the_stored_layer_is_the_trained_head(ordered):
    trunk, size = Trunk(SMALL_BACKBONE, (64, 64)), (64, 64)
    learner = Learner(trunk, size, 4, Network(ordinal=ordered), 0.1 if ordered else None)
    for values in (learner.head.weight, learner.head.bias, learner.norm.running_mean):
        torch.nn.init.normal_(values, std=0.1)
    for values in learner.meter.weights if ordered else []:
        torch.nn.init.normal_(values, std=0.01)
    pixels = np.random.default_rng(0).integers(0, 255, (4, 64, 64, 3), dtype=np.uint8)
    expected, network = learner.predict(pixels, np.arange(4)), BackboneNetwork(trunk, size).eval()
    (features, patches), (classifier, meter) = network.embed(pixels, True), learner.as_classifier()
    logits = classifier.logits(features)
    for row, content in enumerate(patches if ordered else []):
        logits[row] += meter.slopes * meter.measure(unpacked(content, network.layout.patches))
    assert np.allclose(logits, expected, atol=0.05)


def test_the_teacher_of_pseudo_labels_has_not_seen_the_held_out_labels(
    project, drawn, tmp_path, monkeypatch
):
    label(project, dict(list(drawn.truth.items())[:60]))
    finished, guessed, original = [], [], ensembles._with_guesses
    monkeypatch.setattr(Training, "finish", lambda self, _: finished.append(self))

    def spy(fold, teacher, pool):
        guessed.append(teacher in finished)
        return original(fold, teacher, pool)

    monkeypatch.setattr(ensembles, "_with_guesses", spy)
    (tmp_path / "r.toml").write_text(
        f'backbones = ["{SMALL_BACKBONE}"]\nsize = 32\n[pseudo_labels]\n'
        "[network]\nfinish_on_all = true\nstages = [{ epochs = 0.5 }]"
    )
    workbench.train_recipe(project, tmp_path / "r.toml")
    assert (guessed, len(finished)) == ([False], 2)


def test_the_small_model_needs_less_arithmetic_than_efficientnetv2_b0():
    def arithmetic(name, side, **options):
        trunk = Trunk(name, (side, side), pretrained=False, **options).eval()
        with FlopCounterMode(display=False) as counter:
            trunk(torch.zeros(1, 3, side, side))
        return counter.get_total_flops()

    ours = arithmetic(NETWORK_BRANCH.name, pipeline.SMALL_SIZE, shallow=True)
    assert ours < arithmetic("tf_efficientnetv2_b0", 256)


@pytest.mark.parametrize(
    "command", [["pretrain"], ["train", "--finetune", "--backbone", SMALL_BACKBONE]]
)
@pytest.mark.slow
def test_two_processes_store_one_result(trained, command):
    arguments = [
        "-m",
        "--",
        "workbench",
        "-C",
        trained.folder,
        *command,
        "--minutes",
        "0.03",
        "--json",
    ]
    result = json.loads(subprocess.check_output([sys.executable, *TWO_PROCESSES, *arguments]))
    if command == ["pretrain"]:
        assert result["steps"] > 0
        assert len(workbench.list_backbones(trained)) == 1
    else:
        assert [one.kind for one in workbench.versions(trained)] == [
            "quick",
            "network",
            "fine-tuned",
        ]
