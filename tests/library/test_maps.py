import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import nn

from active_learning.classifier import Classifier
from tests.helpers import SMALL_BACKBONE, small_project
from workbench.features.hardware import in_chunks
from workbench.features.network import BackboneNetwork, as_images
from workbench.features.spec import Branch, Encoder
from workbench.features.trunk import Trunk
from workbench.models.grader import Grader
from workbench.models.model import Model


@pytest.mark.parametrize("name", [SMALL_BACKBONE, "vit_small_patch14_dinov2.lvd142m"])
def test_our_grad_cam_equals_the_librarys(name, tmp_path):
    project, rng = small_project(tmp_path), np.random.default_rng(0)
    encoder, classes = Encoder((Branch(name),), 112, 112), list("abc")
    network = BackboneNetwork(Trunk(name, encoder.size), encoder.size).eval()
    weights, (first, second, *_) = (
        np.zeros((sum(network.layout.widths), 3), "f4"),
        network.layout.widths,
    )
    weights[first : first + second, 2] = rng.normal(size=second)
    grader = Grader(
        project, Model(classes, encoder, Classifier(weights, np.zeros(3), np.eye(3)), {})
    )
    pixels = rng.integers(0, 255, (2, 112, 112, 3), dtype=np.uint8)
    grader.add_heat_maps(pixels)
    for usual in grader.usual_maps:
        usual.zero_()
    ours = grader.outputs(pixels)[1][:, 2]

    head = nn.Linear(len(weights), 3)
    head.weight.data = torch.tensor(weights.T)
    with GradCAM(nn.Sequential(network, head), [network.trunk.taps[1]]) as library:
        library(as_images(pixels), [ClassifierOutputTarget(2)] * 2)
        seen = library.activations_and_grads
        maps, gradients = seen.activations[0].numpy(), seen.gradients[0].numpy()
        signed = library.get_cam_image(None, None, None, maps, gradients)
    # Ours is cut off at the map's mean, and not at 0.
    signed = nn.functional.interpolate(torch.tensor(signed)[:, None], 14, mode="bilinear")[:, 0]
    expected = (signed - signed.mean((1, 2), keepdim=True)).relu()
    assert np.allclose(ours, expected / expected.amax((1, 2), keepdim=True), atol=5e-3)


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
    assert np.allclose(shared[0], network.embed(pixels)[0], atol=0.05, rtol=0.05)
