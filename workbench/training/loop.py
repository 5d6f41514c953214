"""A training loop with a time budget, checkpoints and PyTorch's distributed engine."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from workbench.support.distributed import agreed, join_processes

WARM_UP = 0.1
CHECKPOINT_SECONDS = 20.0


@dataclass(frozen=True)
class Stage:
    """Parameters that start to learn together, `start` of the way through the budget."""

    parameters: Iterable[nn.Parameter]
    rate: float
    start: float = 0.0


@dataclass(frozen=True)
class Step:
    number: int
    done: float
    """The share of the budget that is spent."""
    loss: float


def optimise(
    module: nn.Module,
    stages: Sequence[Stage],
    batch: Callable[[torch.Generator], tuple[Tensor, ...]],
    seconds: float,
    steps: int,
    seed: int = 0,
    checkpoint: Path | None = None,
    weight_decay: float = 0.05,
    cycles: int = 1,
) -> Iterator[Step]:
    """Minimises `module(*batch(rng))` with AdamW until the seconds or the steps run out.

    Rates follow the budget, so a short run still ends annealed. A run that finds its checkpoint
    goes on from it; the caller deletes the file once the result is safe.
    """
    rank, processes = join_processes()
    groups = [{"params": list(stage.parameters)} for stage in stages]
    optimiser = torch.optim.AdamW(groups, weight_decay=weight_decay, fused=True)
    number, spent = 0, 0.0
    if checkpoint and checkpoint.exists():
        number, spent = _restore(checkpoint, module, optimiser)
    runner = module
    if processes > 1:
        runner = DistributedDataParallel(
            module, broadcast_buffers=False, find_unused_parameters=True
        )
    began, saved = time.monotonic() - spent, spent
    done = min(agreed(max(spent / seconds, number / steps)), 0.999)  # At least one step runs.
    while done < 1:
        for stage, group in zip(stages, optimiser.param_groups, strict=True):
            group["lr"] = stage.rate * _schedule((done - stage.start) / (1 - stage.start), cycles)
        rng = torch.Generator().manual_seed(hash((seed, number, rank)) % 2**63)
        loss = runner(*batch(rng))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        number, spent = number + 1, time.monotonic() - began
        if checkpoint and rank == 0 and spent - saved >= CHECKPOINT_SECONDS:
            _save(checkpoint, module, optimiser, number, spent)
            saved = spent
        yield Step(number, done, loss.item())
        done = agreed(max(spent / seconds, number / steps))


def _schedule(done: float, cycles: int) -> float:
    if done < 0:
        return 0.0
    done = done * cycles % 1
    return min(0.04 + done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)


def _save(path: Path, module: nn.Module, optimiser: Any, number: int, spent: float) -> None:
    tensors = {f"module {name}": value for name, value in module.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index} {name}": value for name, value in state.items()}
    tensors["loop place"] = torch.tensor([number, spent], dtype=torch.float64)
    partial = path.with_suffix(".part")
    save_file({name: value.cpu().contiguous() for name, value in tensors.items()}, partial)
    partial.replace(path)


def _restore(path: Path, module: nn.Module, optimiser: Any) -> tuple[int, float]:
    parts: dict[str, dict[str, Tensor]] = {}
    for key, value in load_file(path).items():
        owner, name = key.split(" ")
        parts.setdefault(owner, {})[name] = value
    module.load_state_dict(parts.pop("module"))
    number, spent = parts.pop("loop")["place"].tolist()
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    for index, state in parts.items():
        for name in ("exp_avg", "exp_avg_sq"):  # The fused update needs the parameter's layout.
            state[name] = torch.empty_like(parameters[int(index)]).copy_(state[name])
    states = {int(index): state for index, state in parts.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
    return int(number), spent
