"""The device and the precision that networks run in, and what makes them quick on a CPU."""

import ctypes
import os
import platform
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from active_learning.arrays import Floats
from workbench.features.decoding import Pixels
from workbench.support.errors import WorkbenchError
from workbench.support.progress import say

MMAP_THRESHOLD, TRIM_THRESHOLD = -3, -1
CHUNK = 4
"""So few photos at a time stay in a processor's cache."""


@cache
def device() -> torch.device:
    """NVIDIA's or Apple's GPU if this torch can use it. WORKBENCH_DEVICE=cpu overrules that."""
    named = os.environ.get("WORKBENCH_DEVICE", "").strip().lower()
    if named not in ("", "cpu"):
        raise WorkbenchError(f"WORKBENCH_DEVICE must be cpu, or not be set; got {named!r}.")
    if named:
        return torch.device("cpu")
    if torch.cuda.is_available():
        gpu = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.backends.cudnn.allow_tf32 = False  # Or FP32 would round more than in a bundle.
    elif torch.backends.mps.is_available():
        gpu = torch.device("mps")
    else:
        return torch.device("cpu")
    try:
        _try_out(gpu)
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        say(f"This torch cannot use the GPU, so the CPU does the work. ({cause})")
        return torch.device("cpu")
    return gpu


def _try_out(gpu: torch.device) -> None:
    """A card that is older than torch supports looks available, and fails at its first kernel."""
    ones = torch.ones(1, 1, 4, 4, device=gpu)
    (functional.conv2d(ones, ones) @ ones[..., :1, :]).cpu()


def has_bfloat16() -> bool:
    if device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device().type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def average_pool(maps: Tensor, grid: tuple[int, int]) -> Tensor:
    """To rows and columns. Apple's GPU can do that only where they divide the maps' own."""
    source = maps.cpu() if maps.device.type == "mps" else maps
    return functional.adaptive_avg_pool2d(source, grid).to(maps.device)


def mixed_precision(wanted: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it; elsewhere it would be slower than float32."""
    return torch.autocast(device().type, torch.bfloat16, enabled=wanted and has_bfloat16())


def suit_hardware(module: nn.Module) -> None:
    module.to(device()).to(memory_format=torch.channels_last)
    if device().type != "cpu":
        return
    if platform.libc_ver()[0] == "glibc":
        # Otherwise every large activation is fresh memory, which the kernel has to zero.
        for option in (MMAP_THRESHOLD, TRIM_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**29)
    for layer in module.modules():
        if hasattr(layer, "fused_attn") and has_bfloat16():
            layer.fused_attn = False  # type: ignore[assignment]  # Two plain products are quicker.


def in_chunks(work: Callable[[Pixels], Sequence[Floats]], pixels: Pixels) -> list[Floats]:
    """Runs a network on some photos, and joins each of its outputs.

    On a CPU each core takes photos of its own. Cores that share a layer wait for each other
    after every step, and for long when photos are being decoded meanwhile.
    """
    if device().type != "cpu":
        return list(work(pixels))
    cores, chunks = torch.get_num_threads(), np.array_split(pixels, -(-len(pixels) // CHUNK))
    count = min(cores, len(chunks))

    def take_cores() -> None:
        torch.get_num_threads()  # A thread's first call would undo an earlier setting.
        torch.set_num_threads(cores // count)

    try:
        with ThreadPoolExecutor(count, initializer=take_cores) as workers:
            return [np.concatenate(parts) for parts in zip(*workers.map(work, chunks), strict=True)]
    finally:
        torch.set_num_threads(cores)


def suit_training(module: nn.Module) -> None:
    """On a CPU, wide or strided depthwise layers have no quick bfloat16 gradient."""
    for layer in module.modules() if device().type == "cpu" else ():
        depthwise = isinstance(layer, nn.Conv2d) and layer.groups == layer.in_channels > 1
        if depthwise and (layer.stride != (1, 1) or layer.kernel_size != (3, 3)):
            layer.forward = partial(_in_float32, layer)


def _in_float32(layer: nn.Module, inputs: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        outputs: Tensor = type(layer).forward(layer, inputs.float())
    return outputs.to(inputs.dtype)
