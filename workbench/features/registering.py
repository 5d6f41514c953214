"""Reads and embeds new files. Under torchrun each process takes a share, and the first writes."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from exporters.runtime.preprocess import UNREADABLE
from exporters.runtime.view import View
from workbench.features.aspect import choose_aspect
from workbench.features.embedding import Computed, Embedder
from workbench.features.spec import Layout, stock_encoder
from workbench.importers.inspection import Inspected, inspect, same_picture
from workbench.store.photo_files import File, held_by, photo_with_hash, store_files
from workbench.store.project import Project
from workbench.support.parallel import BATCH, in_batches


@dataclass(frozen=True)
class Batch:
    files: list[dict[str, Any]]
    """Each file's row, and its photo's if it could be read."""
    computed: list[Computed]

    def as_bytes(self) -> bytes:
        described = [
            self.files,
            [(one.branch, asdict(one.layout), one.keys) for one in self.computed],
        ]
        arrays: dict[str, Any] = {
            "described": np.frombuffer(json.dumps(described).encode(), np.uint8)
        }
        for one in self.computed:
            arrays |= {f"features {one.branch}": one.features, f"maps {one.branch}": one.maps}
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> Batch:
        arrays = load(content)
        files, parts = json.loads(arrays["described"].tobytes())
        return cls(
            files,
            [
                Computed(n, Layout(**layout), keys, arrays[f"features {n}"], arrays[f"maps {n}"])
                for n, layout, keys in parts
            ],
        )


def register(project: Project, files: Sequence[File]) -> None:
    """Processes other than the first pass no files, and are told them."""
    rank, processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if files:
        choose_aspect(project, files)
    if processes > 1:
        from workbench.support.distributed import exchanged

        told = exchanged(json.dumps(files).encode())[0]
        files = [File(*values) for values in json.loads(told)]
    if not files:
        return
    embedder = Embedder(project, stock_encoder(project))
    own = chain(_read(project, embedder, files[rank::processes], rank == 0), repeat(Batch([], [])))
    for batch in islice(own, math.ceil(len(files) / processes / BATCH)):
        others = exchanged(batch.as_bytes())[1:] if processes > 1 else []
        for one in [batch, *map(Batch.from_bytes, others)] if rank == 0 else []:
            embedder.keep(one.computed)
            store_files(project, one.files)


def _read(
    project: Project, embedder: Embedder, files: Sequence[File], first: bool
) -> Iterator[Batch]:
    view = View(embedder.encoder.size)

    def read(file: File) -> Inspected | str:
        try:
            return inspect(project.folder / file.path, view)
        except UNREADABLE as error:
            return str(error)

    for batch in in_batches(read, files, "Adding"):
        rows, pixels = [], {}
        for file, found in batch:
            if isinstance(found, str):
                rows.append(file._asdict() | {"id": None, "problem": found})
                continue
            key = _identity(project, file, found)
            pixels[f"{key}:{found.orientation}"] = found.pixels
            plain = {"thumbnail": found.thumbnail.hex(), "pixels": None, "problem": None}
            rows.append(file._asdict() | vars(found) | plain | {"id": key, "hash": found.id})
        yield Batch(rows, embedder.computed(pixels, skip_cached=first))


def _identity(project: Project, file: File, found: Inspected) -> str:
    """A picture that was saved again in its place is still the same photo."""
    if known := photo_with_hash(project, found.id):
        return known
    held = held_by(project, file.path)
    if not held or (held.taken and found.taken and held.taken != found.taken):
        return found.id
    # A photo from before format 3 has no thumbnail, and another decoder may hash it anew.
    same = same_picture(held.thumbnail, found.thumbnail) if held.thumbnail else held.file == file
    return held.photo_id if same else found.id
