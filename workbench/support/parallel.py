"""Work on many photos, on all cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from workbench.support.progress import bar

BATCH = 16


def in_batches[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], what: str
) -> Iterator[list[tuple[Item, Result]]]:
    """Runs `work` on all cores, a batch ahead of the caller."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as workers, bar(what, len(items)) as shown:
        ahead = workers.map(work, items[:BATCH])
        for start in range(0, len(items), BATCH):
            batch = list(zip(items[start : start + BATCH], ahead, strict=True))
            ahead = workers.map(work, items[start + BATCH : start + 2 * BATCH])
            yield batch
            shown.update(len(batch))
