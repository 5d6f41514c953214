import json
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch
from torch import nn

import swav
from swav import views
from tests.helpers import TWO_PROCESSES
from workbench import WorkbenchError
from workbench.features.trunk import Trunk
from workbench.training import loop
from workbench.training.datasets import _moved
from workbench.training.pretraining import Pooled, run_swav

TINY = swav.Recipe(
    tile=32, large_crop=32, small_crop=16, prototypes=8, batch=16, queue=32, epochs=40
)
REGRESSION = """
import json, torch
from workbench.support.distributed import join_processes
from workbench.training import loop
class Line(torch.nn.Linear):
    def forward(self, x):
        return (super().forward(x)[:, 0] - x @ torch.tensor([1.0, -2, 3])).square().mean()
rank, count = join_processes()
torch.manual_seed(0)
rows, line = torch.randn(16, 3), Line(3, 1)
stages = [loop.Stage(line.parameters(), 0.2)]
list(loop.optimise(line, stages, lambda rng: (rows[rank::count],), 1e9, 60))
if rank == 0:
    print(json.dumps(line.weight[0].tolist()))
"""


def coloured_photos():
    rng = np.random.default_rng(0)
    return (rng.integers(30, 200, (32, 1, 1, 3)) + rng.integers(0, 20, (32, 48, 64, 3))).astype(
        "u1"
    )


def pretrain(backbone, width, photos, recipe, checkpoint=None):
    torch.manual_seed(0)
    return run_swav(swav.Task(backbone, width, photos, recipe), 1e9, checkpoint=checkpoint)


def tiny_backbone():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    )


def test_it_learns_and_leaves_normalisation_statistics_alone():
    backbone = tiny_backbone()
    before = backbone[0].weight.clone()
    steps = list(pretrain(backbone, 16, coloured_photos(), TINY))
    assert steps[-1].loss < 0.6 * np.log(TINY.prototypes)
    assert not torch.equal(backbone[0].weight, before)
    assert not backbone[1].running_mean.any()


def test_blank_photos_are_reported_as_a_collapse():
    with pytest.raises(WorkbenchError, match="blank or all alike"):
        list(pretrain(tiny_backbone(), 16, np.zeros((32, 48, 64, 3), "u1"), TINY))


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    recipe = swav.Recipe(**vars(TINY) | {"epochs": 6, "queue": 64 * 16})

    def train(checkpoint, limit=None):
        backbone = tiny_backbone().to(memory_format=torch.channels_last)
        steps = pretrain(backbone, 16, coloured_photos(), recipe, checkpoint=checkpoint)
        return [step.number for step in islice(steps, limit)], backbone[0].weight

    _, whole = train(None)
    train(tmp_path / "checkpoint", limit=5)
    numbers, resumed = train(tmp_path / "checkpoint")
    assert numbers == list(range(6, 13))
    assert torch.allclose(resumed, whole, atol=1e-6)


def test_a_transformer_takes_both_crop_sizes():
    trunk = Trunk("vit_tiny_patch16_224", (64, 48), pretrained=False)
    trunk.accept_any_size()
    steps = pretrain(Pooled(trunk), sum(trunk.channels), coloured_photos(), TINY)
    assert np.isfinite(next(steps).loss)


def test_two_processes_learn_what_one_does(tmp_path):
    (tmp_path / "line.py").write_text(REGRESSION)
    one, two = (
        json.loads(subprocess.check_output([sys.executable, *way, tmp_path / "line.py"]))
        for way in ([], TWO_PROCESSES)
    )
    assert two == pytest.approx(one, abs=1e-4)
    assert one == pytest.approx([1, -2, 3], abs=0.3)


def test_augmentations_keep_colour_symptoms_and_the_damaged_share():
    images = torch.tensor([60.0, 125, 50]).view(1, 3, 1, 1).repeat(16, 1, 48, 64)
    rng = torch.Generator().manual_seed(0)
    for crops in views.multi_crop(images, TINY, rng):
        assert (crops[:, 1] > 1.4 * crops[:, 0]).all()
    images[:, 0, :9, :7] = 200  # A brown spot in the very corner.
    moved = _moved(images, rng)
    assert (moved[:, 0] > moved[:, 1]).sum((1, 2)).tolist() == [63] * 16


def test_most_tiles_are_drawn_where_the_map_is_hot():
    photos, interest = torch.zeros(200, 128, 128, 3), torch.zeros(200, 16, 16)
    photos[:, 104:112, 8:16], interest[:, 13, 1] = 1, 1

    def hit(interest):
        tiles = views.regions(photos, 32, torch.Generator().manual_seed(0), interest)
        return tiles.flatten(1).any(1).float().mean()

    assert hit(None) < 0.15 < 0.6 < hit(interest)
