"""Every command and dashboard page at several sizes, and selection on a million embeddings."""

import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import workbench
from benchmarks.data import DATA, remembered
from benchmarks.large import large_project
from benchmarks.report import table
from workbench.commands.dashboard_server import dashboard_server
from workbench.dashboard.app import PAGES
from workbench.features.embedding import Embedder
from workbench.features.lookup import searchable
from workbench.features.spec import stock_encoder
from workbench.store.photos import all_photos, photo_sample

SIZES, PAGE_SIZES, LARGEST = (200, 5000, 50_000), (500, 50_000), (10_000, 100_000)
QUERIES = 100
NEW = sorted((DATA / "coffee-regions" / "photos").glob("*"))[:40]
COMMANDS = {
    "`--help`": "--help",
    "`status`": "status",
    "`add` 20 photos, indexing all": ["add", *NEW[:20]],
    "`add` 20 more": ["add", *NEW[20:]],
    "`add`, nothing new": "add photos",
    "`labels export`": "labels export labels.csv",
    "`labels import`": "labels import labels.csv",
    "`train`": "train",
    "`pick -n 50`": "pick -n 50",
    "`review`": "review",
    "`evaluate`": "evaluate",
    "`simulate --seeds 2`": "simulate --seeds 2",
    "`predict`, 20 photos": ["predict", *NEW[:20], "--out", "out.csv"],
    "`explain --photos 50`": "explain --photos 50",
    "`export`": "export",
    "`run`, idle": "run",
    "`remove`": "remove photos/7.jpg",
    "`report`": "report",
    "`doctor`": "doctor",
    "`backup`": "backup backup.zip",
    "`restore`": "restore backup.zip restored",
}
MEASURED = """
import atexit, pathlib, sys
def peak():
    print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
atexit.register(peak)
"""
COMMAND = "from workbench.cli import main; main()"
SIMILAR = "import workbench; workbench.similar(workbench.Project(), sys.argv[1])"


def measured(folder: Path, program: str, *words: object) -> list[float]:
    """Seconds and the peak of memory in GB, for a process from start to end."""
    began, command = (
        time.perf_counter(),
        [sys.executable, "-c", MEASURED + program, *map(str, words)],
    )
    done = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
    return [time.perf_counter() - began, int(done.stdout.split()[-1]) / 1e6]


def page_seconds(project: workbench.Project) -> list[float]:
    """From asking for a page until it is drawn, in Chromium; the median of three visits."""
    with dashboard_server(project) as (address, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def visit(title: str) -> float:
            began = time.perf_counter()
            page.goto(f"{address}/{'' if title == 'Budget' else title.lower().replace(' ', '-')}")
            page.get_by_role("heading", name=title, exact=True, level=1).wait_for()
            page.wait_for_function("document.querySelector('[data-test-script-state=notRunning]')")
            assert "cannot be shown" not in page.inner_text("body")
            assert not page.get_by_test_id("stException").count()
            return time.perf_counter() - began

        return [float(np.median([visit(title) for _ in range(3)])) for title in PAGES]


def at_size(count: int) -> dict[str, list[float]]:
    project, found = large_project(count), {}
    if count in SIZES:
        found["commands"] = [
            measured(
                project.folder, COMMAND, *(words.split() if isinstance(words, str) else words)
            )[0]
            for words in COMMANDS.values()
        ]
    if count in PAGE_SIZES:
        workbench.train(project)
        workbench.pick(project, 20)
        found["pages"] = page_seconds(project)
    shutil.rmtree(project.folder)
    return found


def recall(project: workbench.Project) -> float:
    """Of the 10 nearest photos by exact search of the same sketches."""
    lookup, embedder = searchable(project), Embedder(project, stock_encoder(project))
    queries = photo_sample(project, QUERIES)
    asked = lookup.sketches(embedder.embedded(queries).features)
    photos = all_photos(project)
    likeness = np.hstack(
        [asked @ lookup.sketches(part.features).T for part in embedder.chunks(photos)]
    )
    rows = [int(np.flatnonzero(lookup.keys == photo.key.encode())[0]) for photo in queries]
    found = lookup.index.neighbours(np.array(rows), 10, thorough=True).near
    exact = ([photos[at].id for at in np.argsort(-row)[1:11]] for row in likeness)
    return float(
        np.mean([np.isin(lookup.ids(near), ids) for near, ids in zip(found, exact, strict=True)])
    )


def selection(count: int) -> list[object]:
    project = large_project(count)
    (photo,) = photo_sample(project, 1)
    runs = [
        measured(project.folder, COMMAND, "pick", "-n", 50),
        *(measured(project.folder, SIMILAR, photo.id) for _ in range(2)),
    ]
    row = [f"{count:,}", *(f"{s:.1f} s, {gb:.1f} GB" for s, gb in runs), f"{recall(project):.3f}"]
    shutil.rmtree(project.folder)
    return list(row)


def main() -> None:
    found = {n: remembered(f"size {n}", partial(at_size, n)) for n in {*SIZES, *PAGE_SIZES}}
    rows = [
        [name, *(f"{found[n]['commands'][at]:.1f}" for n in SIZES)]
        for at, name in enumerate(COMMANDS)
    ]
    table("Seconds per command", ["Command", *(f"{n:,} photos" for n in SIZES)], rows)
    few, many = (found[n]["pages"] for n in PAGE_SIZES)
    rows = [
        [title, f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}"]
        for title, a, b in zip(PAGES, few, many, strict=True)
    ]
    table("Seconds per page", ["Page", *(f"{n:,} photos" for n in PAGE_SIZES), "Ratio"], rows)
    header = ["Embeddings", "`pick -n 50`", "Building the index", "Similar photos", "Recall@10"]
    table(
        "Selection", header, [remembered(f"selection {n}", partial(selection, n)) for n in LARGEST]
    )
