"""How much arithmetic a network needs, which says more about a device's speed than a CPU's time."""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

EFFICIENTNET_V2_B0 = 0.72e9
"""Multiply-adds at 224 px, counted in the same way (benchmarks/bundles.py)."""


def multiply_adds(module: nn.Module, one_input: torch.Tensor) -> int:
    """In convolutions and matrix products."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        module(one_input)
    return int(counter.get_total_flops()) // 2
