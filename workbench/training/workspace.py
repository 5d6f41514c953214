"""What every long training needs: a lock, a clock, checkpoints, pixels and a progress bar."""

import hashlib
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench.features.decoding import Pixels
from workbench.store.backbones import weights_in_use
from workbench.store.project import Project
from workbench.support.distributed import is_first_process, join_processes
from workbench.support.errors import WorkbenchError
from workbench.support.progress import bar, say

if TYPE_CHECKING:
    from workbench.training.loop import Step

MAX_PHOTOS = 20_000


def alone(command: str) -> None:
    if join_processes()[1] > 1:
        raise WorkbenchError(f"`{command}` runs in one process. Start it without torchrun.")


@dataclass
class Workspace:
    project: Project
    deadline: float
    checkpoints: list[Path] = field(default_factory=list)

    def seconds(self, share: float = 1.0) -> float:
        """A share of the time that is left, less a little to finish in."""
        return max(0.95 * share * (self.deadline - time.monotonic()), 0.5)

    def checkpoint_for(self, *described: object) -> Path:
        """The same work finds the same checkpoint again."""
        name = hashlib.sha256(repr(described).encode()).hexdigest()[:16]
        path = self.project.subfolder("cache", "checkpoints") / f"{name}.safetensors"
        if path.exists():
            say("Resuming from a checkpoint.")
        self.checkpoints.append(path)
        return path


@contextmanager
def workspace_for(project: Project, minutes: float) -> Iterator[Workspace]:
    """One training at a time. Its checkpoints are kept until all of it has succeeded."""
    space = Workspace(project, time.monotonic() + 60 * minutes)
    with project.lock("training", wait=False) if is_first_process() else nullcontext():
        yield space
        if is_first_process():
            for path in [*space.checkpoints, *_unused(project)]:
                path.unlink(missing_ok=True)


def _unused(project: Project) -> Iterator[Path]:
    """Weights that only served a fold or a stage, or a run that was killed, and their features."""
    named = weights_in_use(project)
    for path in project.folder.glob("models/backbone-*"):
        if path.name not in named:
            yield from project.folder.glob(f"cache/embeddings/{path.name}*")
            yield path


def pixel_store(
    project: Project, batches: Iterable[Mapping[str, Pixels]], size: tuple[int, int]
) -> tuple[list[str], Pixels]:
    """Decodes once, into a memory-mapped file that vanishes with the process."""
    keys: list[str] = []
    with tempfile.TemporaryFile(dir=project.subfolder("cache")) as file:
        for batch in batches:
            keys += batch
            file.writelines(pixels.tobytes() for pixels in batch.values())
        file.flush()
        shape = (len(keys), size[1], size[0], 3)
        if not keys:
            return keys, np.empty(shape, np.uint8)
        return keys, np.memmap(file, np.uint8, "r", shape=shape)


def shown(steps: Iterable[Step], what: str) -> Iterator[Step]:
    with bar(what, 100, "%") as progress:
        progress.bar_format = "{l_bar}{bar}| {elapsed} spent, {remaining} left{postfix}"
        for step in steps:
            if is_first_process():
                progress.set_postfix_str(f"loss {step.loss:.2f}", refresh=False)
                progress.update(int(100 * step.done) - progress.n)
            yield step
