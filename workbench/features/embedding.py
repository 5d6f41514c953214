"""Photos' features: from the cache, and computed only where it lacks them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from active_learning.arrays import Floats, Ints
from active_learning.maps import Activations
from active_learning.space import Space
from workbench.features.cache import BranchCache, Table
from workbench.features.decoding import Pixels, decoded, view_of
from workbench.features.spec import Branch, Encoder, Layout
from workbench.store.photos import Photo, out_of_reach
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.features.network import BranchNetwork

CHUNK = 4096


class Computed(NamedTuple):
    branch: int
    layout: Layout
    keys: list[str]
    features: Floats
    maps: Floats
    exact: bool = False


class Embedder:
    """Reads and fills the caches of an encoder's branches. Torch loads only when there is work."""

    def __init__(self, project: Project, encoder: Encoder, exact: bool = False) -> None:
        """`exact` features are computed in FP32, as in a bundle, even where bfloat16 is quicker."""
        self._project, self.encoder, self._exact = project, encoder, exact
        self.caches = {b: BranchCache(cache_file(project, encoder, b)) for b in encoder.branches}
        self._networks: dict[Branch, BranchNetwork] = {}

    @property
    def layouts(self) -> list[Layout]:
        return [self.caches[branch].layout for branch in self.encoder.branches]

    def computed(self, pixels: Mapping[str, Pixels], skip_cached: bool = True) -> list[Computed]:
        found = []
        for number, (branch, cache) in enumerate(self.caches.items()):
            if keys := sorted(cache.lacking(list(pixels), self._exact) if skip_cached else pixels):
                from workbench.features.hardware import has_bfloat16, in_chunks
                from workbench.features.network import load_branch

                if branch not in self._networks:
                    self._networks[branch] = load_branch(self._project, branch, self.encoder.size)
                network = self._networks[branch]
                exact = self._exact or not has_bfloat16()
                embed = partial(network.embed, exact=exact)
                features, maps = in_chunks(embed, np.stack([pixels[key] for key in keys]))
                found.append(Computed(number, network.layout, keys, features, maps, exact))
        return found

    def keep(self, computed: Sequence[Computed]) -> None:
        caches = list(self.caches.values())
        for one in computed:
            caches[one.branch].store(one.layout, one.keys, one.features, one.maps, one.exact)

    def fill(self, photos: Sequence[Photo]) -> None:
        keys = [photo.key for photo in photos]
        lacking = set().union(*(cache.lacking(keys, self._exact) for cache in self.caches.values()))
        due = [photo for photo in photos if photo.key in lacking and photo.file(self._project)]
        if not due:
            return
        # Pages ask for exact features of the audit sample alone, which is small.
        if not (self._project.may_embed or self._exact):
            raise WorkbenchError("Some features are not cached yet. Run `workbench report`.")
        view = view_of(self._project, self.encoder)
        for pixels in decoded(self._project, due, view, "Embedding"):
            self.keep(self.computed(pixels))

    def read(self, table: Table, branch: Branch, photos: Sequence[Photo]) -> dict[str, bytes]:
        cache = self.caches[branch]
        found = cache.read(table, [photo.key for photo in photos])
        if damaged := [photo for photo in photos if photo.key not in found]:
            self.fill(damaged)
            found |= cache.read(table, [photo.key for photo in damaged])
        return found

    def embedded(self, photos: Sequence[Photo]) -> "Embedded":
        """Leaves out photos that are neither cached nor readable now."""
        self.fill(photos)
        parts = [self.read("features", branch, photos) for branch in self.encoder.branches]
        found = [photo for photo in photos if all(photo.key in part for part in parts)]
        values = b"".join(part[photo.key] for photo in found for part in parts)
        return Embedded(found, np.frombuffer(values, np.float16).reshape(len(found) or 1, -1), self)

    def chunks(self, photos: Sequence[Photo]) -> Iterator["Embedded"]:
        """For any number of photos, in bounded memory."""
        self.fill(photos)
        parts = (self.embedded(photos[at : at + CHUNK]) for at in range(0, len(photos), CHUNK))
        return (part for part in parts if part.photos)


@dataclass(frozen=True)
class Embedded:
    """Row i of `features` belongs to `photos[i]`."""

    photos: list[Photo]
    features: Floats
    source: Embedder

    @property
    def widths(self) -> list[int]:
        return [width for layout in self.source.layouts for width in layout.widths]

    @cached_property
    def space(self) -> Space:
        return Space(self.features, self.widths)

    @cached_property
    def activations(self) -> list[Activations]:
        """Each backbone's cached maps."""
        found, blocks = [], iter(self.space.blocks)
        for branch, layout in zip(self.source.encoder.branches, self.source.layouts, strict=True):
            own = list(islice(blocks, len(layout.widths)))
            if columns := [own[block] for block in layout.mapped]:
                channels = sum(block.stop - block.start for block in columns)
                found.append(Activations(partial(self._maps, branch, channels), columns))
        return found

    def _maps(self, branch: Branch, channels: int, rows: Ints) -> Floats:
        photos = [self.photos[row] for row in rows]
        found = self.source.read("maps", branch, photos)
        if lost := [photo for photo in photos if photo.key not in found]:
            raise out_of_reach(lost)
        values = np.frombuffer(b"".join(found[photo.key] for photo in photos), np.float16)
        return values.reshape(len(rows), -1, channels)


def features_of(project: Project, encoder: Encoder, photos: Sequence[Photo]) -> Embedded:
    embedded = Embedder(project, encoder).embedded(photos)
    if not embedded.photos:
        raise out_of_reach(photos)
    return embedded


def cache_file(project: Project, encoder: Encoder, branch: Branch) -> Path:
    return (
        project.subfolder("cache", "embeddings") / f"{branch.weights or ''}{encoder.key(branch)}.db"
    )
