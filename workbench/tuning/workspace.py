"""What every long training needs: decoded photos, a checkpoint, a lock and a progress bar."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np

from swav.loop import Step, join_processes
from workbench.backbones.features import Pixels
from workbench.progress import bar, say
from workbench.project.folder import Project

MAX_PHOTOS = 20_000


def is_first_process() -> bool:
    """Of several processes that train together, only the first writes to the project."""
    return join_processes()[0] == 0


def exclusive(project: Project) -> AbstractContextManager[None]:
    return project.lock("training", wait=False) if is_first_process() else nullcontext()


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
        return keys, np.memmap(file, np.uint8, "r", shape=shape) if keys else np.empty(
            shape, np.uint8
        )


def checkpoint_for(project: Project, *described: object) -> Path:
    """The same work finds the same checkpoint again."""
    name = hashlib.sha256(repr(described).encode()).hexdigest()[:16]
    path = project.subfolder("cache", "checkpoints") / f"{name}.safetensors"
    if path.exists():
        say("Resuming from a checkpoint.")
    return path


def shown(steps: Iterable[Step], what: str) -> Iterator[Step]:
    with bar(what, 100, "%") as progress:
        progress.bar_format = "{l_bar}{bar}| {elapsed} spent, {remaining} left{postfix}"
        for step in steps:
            if is_first_process():
                progress.set_postfix_str(f"loss {step.loss:.2f}", refresh=False)
                progress.update(int(100 * step.done) - progress.n)
            yield step
