"""Several processes under torchrun. One process alone never imports torch for this."""

import atexit
import gc
import os
from typing import Any


def join_processes() -> tuple[int, int]:
    """This process's rank and the number of processes, as torchrun has set them."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return 0, 1
    import torch
    import torch.distributed as dist

    if not dist.is_initialized():
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
        atexit.register(dist.destroy_process_group)
        # This runs first. A group that garbage still holds keeps its threads, which abort the exit.
        atexit.register(gc.collect)
    return dist.get_rank(), dist.get_world_size()


def is_first_process() -> bool:
    """Of several processes that train together, only the first writes to the project."""
    return join_processes()[0] == 0


def agreed(value: Any) -> Any:
    """The first process's number, so that all of them take the same turn."""
    if join_processes()[1] == 1:
        return value
    import torch
    import torch.distributed as dist

    shared = torch.tensor(float(value), device="cuda" if dist.get_backend() == "nccl" else "cpu")
    dist.broadcast(shared, 0)
    return type(value)(shared.item())


def exchanged(message: bytes) -> list[bytes]:
    """Every process's message, by rank. They travel as tensors, so nothing is unpickled."""
    import torch
    import torch.distributed as dist

    processes = join_processes()[1]
    place = "cuda" if dist.get_backend() == "nccl" else "cpu"

    def gathered(own: torch.Tensor) -> list[torch.Tensor]:
        parts = [torch.empty_like(own, device=place) for _ in range(processes)]
        dist.all_gather(parts, own.to(place))
        return parts

    lengths = [int(length) for length in gathered(torch.tensor([len(message)]))]
    padded = torch.frombuffer(bytearray(message.ljust(max(lengths))), dtype=torch.uint8)
    return [
        part[:n].cpu().numpy().tobytes() for part, n in zip(gathered(padded), lengths, strict=True)
    ]
