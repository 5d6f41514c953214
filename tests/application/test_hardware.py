import pytest
import torch

from workbench import WorkbenchError
from workbench.features import hardware
from workbench.features.trunk import Trunk

device = hardware.device.__wrapped__


def test_a_card_that_torch_cannot_use_leaves_the_work_to_the_cpu(monkeypatch, capsys):
    def too_old(gpu):
        raise RuntimeError("CUDA error: no kernel image is available\nmore")

    hardware._try_out(torch.device("cpu"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "_try_out", too_old)
    assert device().type == "cpu"
    assert "no kernel image is available)" in capsys.readouterr().err


def test_apples_gpu_is_used_unless_the_cpu_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "_try_out", lambda gpu: None)
    assert device().type == "mps"
    monkeypatch.setenv("WORKBENCH_DEVICE", "cpu")
    assert device().type == "cpu"


@pytest.mark.parametrize("name", ["levit_128s", "mixer_s32_224"])
def test_a_backbone_without_maps_is_refused_by_name(name):
    with pytest.raises(WorkbenchError, match=f"The backbone {name} gives no feature maps"):
        Trunk(name, (160, 96), pretrained=False)


def test_a_backbone_of_one_size_is_refused_for_swav_alone():
    trunk = Trunk("eva02_tiny_patch14_224", (56, 56), pretrained=False)
    with pytest.raises(WorkbenchError, match="eva02_tiny_patch14_224 takes only one size"):
        trunk.accept_any_size()
