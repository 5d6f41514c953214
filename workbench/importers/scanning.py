"""Finds the files that are new or changed since they were last read."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from exporters.runtime.preprocess import is_photo, walk
from workbench.store.photo_files import File, files_read
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

MAX_PHOTOS = 2_000_000
OWN_FOLDERS = ("cache", "exports", "label-studio", "logs", "models", "reports")
QUIET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".md", ".db", ".ini", ".toml", ".xmp")


@dataclass
class Scan:
    paths: list[str] = field(default_factory=list)
    changed: list[File] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)


def scan(project: Project, sources: Iterable[str | Path], retry: bool = True) -> Scan:
    """With `retry`, files that could not be read in full count as changed."""
    known = files_read(project, only_fully=retry)
    own = tuple(name + os.sep for name in OWN_FOLDERS)
    found, seen = Scan(), set()
    for source in map(str, sources):
        for name in walk(source):
            path = project.stored_path(name)
            if path in seen or path.startswith(own):
                continue
            seen.add(path)
            if path != (printable := path.encode(errors="replace").decode()):
                found.passed_over[printable] = "its name is not valid text; rename it"
            elif name != source and not is_photo(name):
                if not name.lower().endswith(QUIET_SUFFIXES):
                    found.passed_over[path] = "not named as a JPEG, HEIC, PNG, TIFF, WebP or BMP"
            elif not os.path.isfile(name):
                found.passed_over[path] = "a broken link, or not a file"
            else:
                status = os.stat(name)
                found.paths.append(path)
                if (file := File(path, status.st_size, status.st_mtime_ns)) not in known:
                    found.changed.append(file)
            if len(found.paths) > MAX_PHOTOS:
                raise WorkbenchError(f"A project holds at most {MAX_PHOTOS:,} photos. Split them.")
    return found
