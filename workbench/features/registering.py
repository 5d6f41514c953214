"""Reads and embeds new files. Under torchrun each process takes a share, and the first writes."""

import json
import math
import os
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from exporters.runtime.preprocess import UNREADABLE, open_photo
from exporters.runtime.view import View
from workbench.features.embedding import Computed, Embedder
from workbench.features.spec import Layout, stock_encoder
from workbench.importers.inspection import Inspected, inspect
from workbench.importers.scanning import File
from workbench.store.project import Project
from workbench.support.parallel import BATCH, in_batches

ASPECT_SAMPLE, WIDEST = 50, 3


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
    def from_bytes(cls, content: bytes) -> "Batch":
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
    if files and not project.db.execute("SELECT 1 FROM photos").fetchone():
        project.remember("aspect", _usual_aspect(project, files))
    if processes > 1:
        from swav.loop import exchanged

        told = exchanged(json.dumps([asdict(file) for file in files]).encode())[0]
        files = [File(**values) for values in json.loads(told)]
    if not files:
        return
    embedder = Embedder(project, stock_encoder(project))
    own = chain(_read(project, embedder, files[rank::processes], rank == 0), repeat(Batch([], [])))
    for batch in islice(own, math.ceil(len(files) / processes / BATCH)):
        others = exchanged(batch.as_bytes())[1:] if processes > 1 else []
        for one in [batch, *map(Batch.from_bytes, others)] if rank == 0 else []:
            embedder.keep(one.computed)
            _write(project, one.files)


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
                rows.append(asdict(file) | {"id": None, "problem": found})
            else:
                pixels[f"{found.id}:{found.orientation}"] = found.pixels
                rows.append(asdict(file) | vars(found) | {"problem": None, "pixels": None})
        yield Batch(rows, embedder.computed(pixels, skip_cached=first))


def _write(project: Project, rows: list[dict[str, Any]]) -> None:
    with project.transaction():
        if photos := [row for row in rows if row["id"]]:
            project.remember("regroup", True)
        project.db.executemany(
            "INSERT INTO photos (id, orientation, taken, sharpness, brightness)"
            " VALUES (:id, :orientation, :taken, :sharpness, :brightness)"
            " ON CONFLICT (id) DO UPDATE SET orientation = :orientation",
            photos,
        )
        # A failure may be passing, such as a dropped network drive, so keep the photo.
        project.db.executemany(
            "INSERT INTO files VALUES (:path, :size, :modified, :id, :problem)"
            " ON CONFLICT (path) DO UPDATE SET size = :size, modified = :modified,"
            " problem = :problem, photo_id = coalesce(:id, photo_id)",
            rows,
        )


def _usual_aspect(project: Project, files: Sequence[File]) -> float:
    aspects = []
    for file in files[:: math.ceil(len(files) / ASPECT_SAMPLE)]:
        with suppress(*UNREADABLE), open_photo(project.folder / file.path) as image:
            aspects.append(max(image.size) / min(image.size))
    return min(statistics.median(aspects or [1]), WIDEST)
