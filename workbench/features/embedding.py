"""Photos' features: from the cache, and computed only where it lacks them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from active_learning.arrays import Bools, Floats, Ints
from active_learning.patches import Layer, Layers, Meter, Patches, unpacked
from active_learning.space import Space
from workbench.features.cache import BranchCache, Table
from workbench.features.decoding import Pixels, decoded, view_of
from workbench.features.inheritance import restore
from workbench.features.relighting import relit
from workbench.features.spec import Branch, Encoder, Layout
from workbench.store.photos import Photo, out_of_reach
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.features.network import BranchNetwork

CHUNK = 4096
LAYERS_AT_ONCE = 128
RELIT = ":relit"
"""Ends the key of a photo's relit copy."""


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
                from workbench.features.hardware import in_chunks
                from workbench.features.network import load_branch

                if branch not in self._networks:
                    self._networks[branch] = load_branch(self._project, branch, self.encoder.size)
                network = self._networks[branch]
                exact = self._exact or not network.suits_bfloat16
                embed = partial(network.embed, exact=exact)
                features, maps = in_chunks(embed, np.stack([pixels[key] for key in keys]))
                found.append(Computed(number, network.layout, keys, features, maps, exact))
        return found

    def keep(self, computed: Sequence[Computed]) -> None:
        caches = list(self.caches.values())
        for one in computed:
            caches[one.branch].store(one.layout, one.keys, one.features, one.maps, one.exact)

    def fill(self, photos: Sequence[Photo], copy: str = "") -> None:
        """Computes what is lacking, of the photos or of their RELIT copies."""
        keys = [photo.key + copy for photo in photos]
        for branch, cache in self.caches.items():
            restore(self._project, cache_file(self._project, self.encoder, branch), cache, keys)
        lacking = set().union(*(cache.lacking(keys, self._exact) for cache in self.caches.values()))
        due = [
            photo for photo in photos if photo.key + copy in lacking and photo.file(self._project)
        ]
        if not due:
            return
        # Pages ask for exact features of the audit sample alone, which is small.
        if not (self._project.may_embed or self._exact):
            raise WorkbenchError("Some features are not cached yet. Run `workbench report`.")
        view = view_of(self._project, self.encoder)
        for pixels in decoded(self._project, due, view, "Embedding"):
            if copy:
                pixels = {key + copy: relit(one, int(key[:12], 16)) for key, one in pixels.items()}
            self.keep(self.computed(pixels))

    def read(
        self, table: Table, branch: Branch, photos: Sequence[Photo], copy: str = ""
    ) -> dict[str, bytes]:
        cache = self.caches[branch]
        found = cache.read(table, [photo.key + copy for photo in photos])
        if damaged := [photo for photo in photos if photo.key + copy not in found]:
            self.fill(damaged, copy)
            found |= cache.read(table, [photo.key + copy for photo in damaged])
        return {key.removesuffix(copy): value for key, value in found.items()}

    def layers(self, photos: Sequence[Photo], copy: str = "") -> list[Layers]:
        """Each photo's patches, from all branches. The photos must have been embedded."""
        found: list[list[Layer]] = [[] for _ in photos]
        for branch, layout in zip(self.encoder.branches, self.layouts, strict=True):
            if layout.patches:
                values = self.read("maps", branch, photos, copy)
                if lost := [photo for photo in photos if photo.key not in values]:
                    raise out_of_reach(lost)
                for photo, layers in zip(photos, found, strict=True):
                    layers += unpacked(values[photo.key], layout.patches)
        return list(found)

    def measures(self, meter: Meter, photos: Sequence[Photo]) -> Floats:
        """They are cached too, since a photo's patches are fifteen times its other features."""
        cache = BranchCache(self._project.subfolder("cache") / "measures.db")
        described = (self.encoder, self._exact, meter.weights.tobytes(), meter.bias, meter.floor)
        name = hashlib.sha256(repr(described).encode()).hexdigest()[:12]
        found = cache.read("features", [name + photo.key for photo in photos])
        lacking = [photo for photo in photos if name + photo.key not in found]
        self.fill(lacking)
        new = {}
        for start in range(0, len(lacking), LAYERS_AT_ONCE):
            part = lacking[start : start + LAYERS_AT_ONCE]
            for photo, layers in zip(part, self.layers(part), strict=True):
                new[name + photo.key] = np.float32(meter.measure(layers)).tobytes()
        if new:
            cache.write(new)
        found |= new
        return np.frombuffer(b"".join(found[name + photo.key] for photo in photos), np.float32)

    def embedded(self, photos: Sequence[Photo], copy: str = "") -> Embedded:
        """Leaves out photos that are neither cached nor readable now."""
        self.fill(photos, copy)
        parts = [self.read("features", branch, photos, copy) for branch in self.encoder.branches]
        found = [photo for photo in photos if all(photo.key in part for part in parts)]
        values = b"".join(part[photo.key] for photo in found for part in parts)
        return Embedded(found, np.frombuffer(values, np.float16).reshape(len(found) or 1, -1), self)

    def chunks(self, photos: Sequence[Photo]) -> Iterator[Embedded]:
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

    def only(self, members: Bools) -> Embedded:
        photos = [photo for photo, member in zip(self.photos, members, strict=True) if member]
        return Embedded(photos, self.features[members], self.source)

    def for_heads(self, lit_again: Sequence[Photo] = ()) -> tuple[Space, Patches | None]:
        """With what another light does to the features of some photos."""
        source, token, blocks = self.source, None, 0
        for layout in source.layouts:
            blocks += len(layout.widths)
            if layout.has_token and token is None:
                token = blocks - 1
        after = source.embedded(lit_again, RELIT)
        changes = after.features.astype(np.float32) - source.embedded(after.photos).features
        space = Space(self.features, self.widths, token, changes if after.photos else None)
        if not any(layout.patches for layout in source.layouts):
            return space, None

        def pairs() -> list[tuple[Layers, Layers]]:
            before = source.layers(after.photos)
            return list(zip(before, source.layers(after.photos, RELIT), strict=True))

        def load(rows: Ints) -> list[Layers]:
            return source.layers([self.photos[row] for row in rows])

        return space, Patches(load, len(self.photos), pairs)


def features_of(project: Project, encoder: Encoder, photos: Sequence[Photo]) -> Embedded:
    embedded = Embedder(project, encoder).embedded(photos)
    if not embedded.photos:
        raise out_of_reach(photos)
    return embedded


def cache_file(project: Project, encoder: Encoder, branch: Branch) -> Path:
    return (
        project.subfolder("cache", "embeddings") / f"{branch.weights or ''}{encoder.key(branch)}.db"
    )
