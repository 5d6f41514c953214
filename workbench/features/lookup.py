"""The FAISS index of all photos. It is kept in the cache, and grows as photos are added.

Groups always come from the published backbones, so that training never moves them. While a
pretrained backbone is in use, searches have a second index, of its features.
"""

import json
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from active_learning.arrays import Floats, Ints
from active_learning.duplicates import NEIGHBOURS
from active_learning.index import Graph, Index, sketch
from workbench.features.embedding import CHUNK, Embedder
from workbench.features.spec import Encoder, pretrained_encoder, stock_encoder
from workbench.store.photos import Photo, count_photos, out_of_reach, photo_keys, photos_by_id
from workbench.store.project import Project
from workbench.support.files import whole_file, write_whole
from workbench.support.progress import track

ALWAYS_AFRESH = 5000
GROWTH_BEFORE_REBUILD = 1.5
SAMPLE = 16_000
FILES = "faiss", "rows"


@dataclass
class Lookup:
    index: Index
    keys: NDArray[np.bytes_]
    """The photo in each row. Removed photos stay, so that bringing one back leaks nothing."""
    centre: Floats
    scale: Floats
    graph: Graph
    """For the rows that have been grouped, which come first."""
    counts: Ints
    """The project's photos when the index was started, and when it last grew."""

    def ids(self, rows: Ints) -> list[str]:
        return [key.decode().split(":")[0] for key in self.keys[rows]]

    def sketches(self, features: Floats) -> Floats:
        # A few rows at a time stay in the processor's cache.
        few = np.array_split(features, len(features) // 128 + 1)
        return np.concatenate([sketch((rows - self.centre) * self.scale) for rows in few])


def searchable(project: Project) -> Lookup:
    encoder, photos = pretrained_encoder(project), count_photos(project, with_removed=True)
    stored = _load(project, encoder)
    if stored and stored.counts[1] == photos:
        return stored
    return updated(project, encoder, with_graph=False)


def updated(project: Project, encoder: Encoder, with_graph: bool) -> Lookup:
    with project.lock("index"):
        # As they were added, which is how the cache lies on the disk.
        keys = np.array(photo_keys(project), "S")
        embedder, lookup = Embedder(project, encoder), None
        if len(keys) > ALWAYS_AFRESH:
            lookup = _load(project, encoder)
        if (
            not lookup
            or len(keys) > GROWTH_BEFORE_REBUILD * lookup.counts[0]
            or not np.isin(lookup.keys, keys).all()
        ):
            lookup = _started(project, embedder, keys)
        _extend(project, embedder, lookup, keys[~np.isin(keys, lookup.keys)])
        if with_graph and len(rows := np.arange(len(lookup.graph.near), len(lookup.keys))):
            new = lookup.index.neighbours(rows, NEIGHBOURS)
            old = lookup.graph if rows[0] else Graph(new.distance[:0], new.near[:0])
            lookup.graph = Graph(np.r_[old.distance, new.distance], np.r_[old.near, new.near])
        lookup.counts[1] = len(keys)
        _save(project, encoder, lookup)
    return lookup


def _photos(project: Project, keys: NDArray[np.bytes_]) -> list[Photo]:
    return photos_by_id(project, [key.decode().split(":")[0] for key in keys], with_removed=True)


def _started(project: Project, embedder: Embedder, keys: NDArray[np.bytes_]) -> Lookup:
    photos = _photos(project, np.sort(keys)[:SAMPLE])  # Ids are hashes, so this is random.
    sample = embedder.embedded(photos)
    if not sample.photos:
        raise out_of_reach(photos)
    space = sample.space
    return Lookup(
        Index.empty(space.sketches(), len(keys)),
        keys[:0],
        space.centre,
        space.scale,
        Graph(np.zeros((0, 0), np.float32), np.zeros((0, 0), int)),
        np.array([len(keys), 0]),
    )


def _extend(project: Project, embedder: Embedder, lookup: Lookup, keys: NDArray[np.bytes_]) -> None:
    added, starts = [lookup.keys], range(0, len(keys), CHUNK)
    for start in track(starts, "Indexing", len(starts), "part"):
        part = embedder.embedded(_photos(project, keys[start : start + CHUNK]))
        if part.photos:
            lookup.index.add(lookup.sketches(part.features))
            added.append(np.array([photo.key for photo in part.photos], "S"))
    lookup.keys = np.concatenate(added)


def _folder(project: Project, encoder: Encoder) -> Path:
    name = "index" if encoder == stock_encoder(project) else "pretrained-index"
    return project.subfolder("cache", name)


def _seal(encoder: Encoder, folder: Path) -> bytes:
    """Changes with the encoder, and with any damage to the files."""
    checksum = 0
    for name in FILES:
        with (folder / name).open("rb") as file:
            for block in iter(partial(file.read, 2**22), b""):
                checksum = zlib.crc32(block, checksum)
    return json.dumps([encoder.as_json(), checksum]).encode()


def _save(project: Project, encoder: Encoder, lookup: Lookup) -> None:
    folder = _folder(project, encoder)
    with whole_file(folder / "faiss") as file:
        faiss.write_index(lookup.index.stored, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]
    arrays = {name: getattr(lookup, name) for name in ("centre", "scale", "counts")}
    keys = lookup.keys.view(np.uint8).reshape(len(lookup.keys), -1)
    write_whole(folder / "rows", save(arrays | lookup.graph._asdict() | {"keys": keys}))
    write_whole(folder / "seal", _seal(encoder, folder))


def _load(project: Project, encoder: Encoder) -> Lookup | None:
    folder = _folder(project, encoder)
    with suppress(FileNotFoundError):
        if (folder / "seal").read_bytes() == _seal(encoder, folder):
            arrays = load((folder / "rows").read_bytes())
            keys = arrays.pop("keys")
            index = Index(faiss.read_index(str(folder / "faiss")))
            if len(index) == len(keys):  # Otherwise another process is just replacing them.
                graph = Graph(arrays.pop("distance"), arrays.pop("near"))
                return Lookup(index, keys.view(f"S{keys.shape[1]}").ravel(), graph=graph, **arrays)
    return None
