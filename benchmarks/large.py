"""Projects of any size for timing: real photos, with features mixed from the real ones."""

import hashlib
import os
import shutil
from pathlib import Path

import numpy as np

import workbench
from benchmarks.data import WORK, task
from workbench.features.embedding import Computed, Embedder
from workbench.features.spec import stock_encoder
from workbench.store.answers import Answer, Labels, Origin, record
from workbench.store.audit import record_sample
from workbench.support.files import now

LABELS, CHUNK, SITES = 300, 1000, 12


def large_project(count: int) -> workbench.Project:
    """Each photo is a link to a coffee photo. Its features lie between two photos'."""
    data, folder = task("coffee"), WORK / "projects" / f"large-{count}"
    shutil.rmtree(folder, ignore_errors=True)
    project, rng = workbench.init(folder, classes=data.classes), np.random.default_rng(0)
    project.remember("aspect", data.project.recall("aspect"))
    real, embedder = data.embedded, Embedder(project, stock_encoder(project))
    features, layouts = real.features.astype(np.float32), real.source.layouts
    ends = np.cumsum([sum(layout.widths) for layout in layouts])[:-1]
    maps = []
    for branch in real.source.encoder.branches:
        stored = real.source.read("maps", branch, real.photos)
        maps.append(np.array([np.frombuffer(stored[p.key], np.uint8) for p in real.photos]))
    noise = 0.1 * features.std(axis=0) * rng.standard_normal((CHUNK, features.shape[1]), np.float32)
    photos = project.subfolder("photos")
    for start in range(0, count, CHUNK):
        numbers = range(start, min(start + CHUNK, count))
        own, other = rng.integers(len(features), size=(2, len(numbers)))
        mixed = features[other] - features[own]
        mixed *= rng.uniform(0.1, 0.45, (len(numbers), 1)).astype(np.float32)
        mixed += features[own] + noise[rng.permutation(len(numbers))]
        ids = [hashlib.sha256(str(number).encode()).hexdigest()[:24] for number in numbers]
        keys, parts = [f"{key}:1" for key in ids], np.split(mixed, ends, axis=1)
        embedder.keep(
            [Computed(n, layouts[n], keys, parts[n], maps[n][own], True) for n in range(len(parts))]
        )
        with project.transaction():
            for number, key, row in zip(numbers, ids, own, strict=True):
                _enter(project, photos, number, key, data.files[row])
            labelled = zip(
                ids, data.truth[own], range(min(LABELS, count // 2) * (not start)), strict=False
            )
            record(
                project,
                [
                    Answer(k, "grade", data.classes[n], "test", Origin.IMPORT, "", "import", now())
                    for k, n, _ in labelled
                ],
            )
    record_sample(project, Labels(project).of, 1.0)
    project.insert("sources", path="photos", labels_from_folders=False)
    return project


def _enter(project: workbench.Project, photos: Path, number: int, key: str, source: Path) -> None:
    link, status = photos / f"{number}.jpg", source.stat()
    os.symlink(source, link)
    project.insert(
        "photos",
        id=key,
        orientation=1,
        sharpness=1,
        brightness=0.5,
        thumbnail=b"",  # With none, `add` takes it for an upgraded photo and reads it again.
        site=f"site {number % SITES}",
        date=f"2026-05-{number % 28 + 1:02}",
        twin=key,
        group_id=key,
        audit=number % 5 == 0,
    )
    path = project.stored_path(link)
    project.insert(
        "files", path=path, size=status.st_size, modified=status.st_mtime_ns, photo_id=key
    )
