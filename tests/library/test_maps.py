import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import nn

from active_learning.maps import Activations, contested, grad_cam, mismatch
from tests.helpers import SMALL_BACKBONE
from workbench.features.hardware import in_chunks
from workbench.features.network import BackboneNetwork
from workbench.features.trunk import Trunk


@pytest.mark.parametrize("name", [SMALL_BACKBONE, "vit_small_patch14_dinov2.lvd142m"])
def test_fast_maps_equal_the_grad_cam_librarys(name):
    torch.manual_seed(0)
    network = BackboneNetwork(Trunk(name, (112, 84)), (112, 84)).eval()
    model = nn.Sequential(network, nn.Linear(sum(network.layout.widths), 3))
    images, depth = 255 * torch.rand(2, 3, 84, 112), 1
    maps = network.maps_and_features(images)[0][depth].detach()
    with GradCAM(model, [network.trunk.taps[depth]]) as library:
        library.get_target_width_height = lambda _: (maps.shape[3], maps.shape[2])
        expected = library(images, [ClassifierOutputTarget(2)] * 2)
    start = sum(network.layout.widths[:depth])
    cached = Activations(
        lambda rows: maps.flatten(2).mT.numpy()[rows], [slice(start, start + maps.shape[1])]
    )
    fast = grad_cam(cached.by_depth(np.arange(2), model[1].weight.detach().T.numpy())[0])[..., 2]
    assert expected.max() > 0.99
    assert np.allclose(fast.reshape(expected.shape), expected, atol=2e-3)


def test_faint_noise_misleads_the_naive_score_but_not_the_weighted_one():
    noise = 0.01 * np.random.default_rng(0).normal(size=(20, 5))
    split = np.ones((20, 5))
    split[0], split[1, :2] = -1, -1
    evidence = np.stack([noise, split])
    assert mismatch(grad_cam(evidence)).argmax() == 0
    assert contested(evidence).argmax() == 1


def test_sharing_photos_between_cores_changes_nothing():
    network, before = (
        BackboneNetwork(Trunk(SMALL_BACKBONE, (64, 64)), (64, 64)).eval(),
        torch.get_num_threads(),
    )
    pixels = np.random.default_rng(0).integers(0, 255, (11, 64, 64, 3), dtype=np.uint8)
    torch.set_num_threads(2)
    try:
        shared = in_chunks(network.embed, pixels)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
    for found, expected in zip(shared, network.embed(pixels), strict=True):
        assert np.allclose(found, expected, atol=0.05, rtol=0.05)
