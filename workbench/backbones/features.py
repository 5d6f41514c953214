"""Photos' features: from the cache, and computed only where it lacks them."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from active_learning.arrays import Floats, Ints
from active_learning.maps import Activations
from active_learning.space import Space
from exporters.runtime import preprocess
from workbench.backbones.cache import BranchCache
from workbench.backbones.spec import Branch, Encoder
from workbench.errors import WorkbenchError
from workbench.photos.catalogue import Photo, out_of_reach
from workbench.progress import bar
from workbench.project.folder import Project

if TYPE_CHECKING:
    from workbench.backbones.network import BranchNetwork

Item = TypeVar("Item")
Result = TypeVar("Result")
Pixels = NDArray[np.uint8]
BATCH = 16


def in_batches(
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


def decoded(
    project: Project, photos: Sequence[Photo], size: tuple[int, int], what: str
) -> Iterator[dict[str, Pixels]]:
    """Batches of model input by photo key, without the photos that cannot be read now."""

    def load(photo: Photo) -> Pixels | None:
        file = photo.file(project)
        try:
            return preprocess.load(str(file), size) if file else None
        except preprocess.UNREADABLE:
            return None

    for batch in in_batches(load, photos, what):
        yield {photo.key: pixels for photo, pixels in batch if pixels is not None}


class Embedder:
    """Fills the caches of an encoder's branches. Torch loads only when there is work."""

    def __init__(self, project: Project, encoder: Encoder) -> None:
        self._project, self._encoder = project, encoder
        folder = project.subfolder("cache", "features")
        self.caches = {b: BranchCache(folder / f"{encoder.key(b)}.db") for b in encoder.branches}
        self._networks: dict[Branch, BranchNetwork] = {}

    def has(self, key: str) -> bool:
        return all(key in cache.keys for cache in self.caches.values())

    def store(self, pixels: Mapping[str, Pixels]) -> None:
        for branch, cache in self.caches.items():
            if keys := [key for key in pixels if key not in cache.keys]:
                from workbench.backbones import network

                if branch not in self._networks:
                    self._networks[branch] = network.load_branch(
                        self._project, branch, self._encoder.size
                    )
                loaded = self._networks[branch]
                features, maps = loaded.embed(np.stack([pixels[key] for key in keys]))
                cache.store(loaded.layout, keys, features, maps)


@dataclass(frozen=True)
class Embedded:
    """Row i of `features` belongs to `photos[i]`."""

    photos: list[Photo]
    features: Floats
    caches: list[BranchCache]

    @cached_property
    def space(self) -> Space:
        return Space(self.features, [w for cache in self.caches for w in cache.layout.widths])

    @cached_property
    def activations(self) -> list[Activations]:
        """Each backbone's cached maps."""
        found, blocks = [], iter(self.space.blocks)
        for cache in self.caches:
            own = list(islice(blocks, len(cache.layout.widths)))
            if columns := [own[block] for block in cache.layout.mapped]:
                channels = sum(block.stop - block.start for block in columns)
                found.append(Activations(partial(self._maps, cache, channels), columns))
        return found

    def _maps(self, cache: BranchCache, channels: int, rows: Ints) -> Floats:
        flat = cache.read("maps", [self.photos[row].key for row in rows])
        return flat.reshape(len(rows), -1, channels)


def features_of(project: Project, encoder: Encoder, photos: Sequence[Photo]) -> Embedded:
    """Leaves out photos that are neither cached nor readable now."""
    embedder = Embedder(project, encoder)
    caches = list(embedder.caches.values())

    def gather() -> Embedded:
        missing = [photo for photo in photos if not embedder.has(photo.key)]
        if missing and not project.may_embed:
            if any(photo.file(project) for photo in missing):
                raise WorkbenchError("Some features are not cached yet. Run `workbench report`.")
            missing = []
        for pixels in decoded(project, missing, encoder.size, "Embedding"):
            embedder.store(pixels)
        found = [photo for photo in photos if embedder.has(photo.key)]
        if not found:
            raise out_of_reach(photos)
        keys = [photo.key for photo in found]
        return Embedded(found, np.hstack([c.read("features", keys) for c in caches]), caches)

    try:
        return gather()
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        for cache in caches:
            cache.reset()
        return gather()
