"""Last season's features. Their photos may be gone, so they are kept outside the cache."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from workbench.features.cache import BranchCache
from workbench.store.project import Project

AT_ONCE = 256


def kept_file(project: Project, cache_file: Path) -> Path:
    return project.folder / "models" / f"inherited-{cache_file.name}"


def restore(project: Project, cache_file: Path, cache: BranchCache, keys: Sequence[str]) -> None:
    """Puts back into the cache whatever it lacks of `keys`, as far as that was inherited."""
    if (path := kept_file(project, cache_file)).exists() and (lacking := cache.lacking(keys)):
        copy_features(BranchCache(path), cache, sorted(lacking))


def copy_features(source: BranchCache, target: BranchCache, keys: Sequence[str]) -> None:
    present = sorted(set(keys) - source.lacking(keys))
    for start in range(0, len(present), AT_ONCE):
        part = present[start : start + AT_ONCE]
        features, maps = source.read("features", part), source.read("maps", part)
        if whole := [key for key in part if key in features and key in maps]:
            target.store(
                source.layout,
                whole,
                np.stack([np.frombuffer(features[key], np.float16) for key in whole]),
                np.stack([np.frombuffer(maps[key], np.uint8) for key in whole]),
            )
