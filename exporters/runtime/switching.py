"""`current`: the one name under which the bundle in use is found."""

import filecmp
import os
import shutil

from .bundle import MANIFEST


def is_current(current: str, folder: str) -> bool:
    ours, theirs = os.path.join(current, MANIFEST), os.path.join(folder, MANIFEST)
    filecmp.clear_cache()
    return os.path.isfile(ours) and os.path.isfile(theirs) and filecmp.cmp(ours, theirs, False)


def make_current(current: str, folder: str) -> None:
    """Switches a symbolic link to a folder beside it, so readers see the old bundle or the new.

    Windows and exFAT give users no links. There it is a copy, which is absent for an instant.
    """
    parent, name = os.path.split(current)
    fresh, old = os.path.join(parent, f".{name}.new"), os.path.join(parent, f".{name}.old")
    for leftover in (fresh, old):
        _remove(leftover)
    try:
        os.symlink(os.path.basename(folder), fresh, target_is_directory=True)
    except OSError:
        shutil.copytree(folder, fresh)
    in_one_step = os.name == "posix" and os.path.islink(fresh) and os.path.islink(current)
    if os.path.lexists(current) and not in_one_step:
        os.rename(current, old)
    os.replace(fresh, current)
    _remove(old)


def _remove(path: str) -> None:
    if os.path.islink(path):
        os.unlink(path)
    elif os.path.exists(path):
        shutil.rmtree(path)
