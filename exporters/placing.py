"""Moves a finished bundle into its folder, without losing anything that a user keeps there."""

import json
import shutil
from pathlib import Path

from exporters.runtime.bundle import MANIFEST, checksum
from exporters.runtime.preprocess import is_bundle
from exporters.targets import ExportError

MADE_IN_USE = ("engines", "__pycache__")


def listed_files(folder: Path) -> dict[str, str]:
    """Checksums by name, from a manifest of any format. A folder that is no bundle has none."""
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes())["checksums"])
    except OSError, ValueError, KeyError, TypeError:
        return {}


def check_folder(out: Path, force: bool) -> None:
    if out.exists() and not out.is_dir():
        raise ExportError(f"{out} is a file. Name a new or empty folder.")
    if out.exists() and any(out.iterdir()) and not is_bundle(str(out)) and not force:
        raise ExportError(f"{out} holds other files. Name a new or empty folder, or pass --force.")


def place(new: Path, out: Path, force: bool) -> None:
    """A new folder appears in one step. In an old one the manifest comes last, so that a bundle
    which is cut short there fails its checksums."""
    check_folder(out, force)
    if not out.exists():
        new.rename(out)
        return
    before, after = listed_files(out), listed_files(new)
    present = {name: checksum(str(out / name)) for name in before | after if (out / name).is_file()}
    edited = [n for n in after if n in present and present[n] not in (before.get(n), after[n])]
    if edited and not force:
        raise ExportError(
            f"{out / edited[0]} was edited, or is not from `export`. Name another folder, or pass "
            "--force to replace it."
        )
    if any(present.get(name) != after[name] for name in after):
        shutil.rmtree(out / "engines", ignore_errors=True)
    # The first of these marks the folder as a bundle.
    for name in ["runtime/bundle.py", *(n for n in after if n != "runtime/bundle.py"), MANIFEST]:
        (out / name).parent.mkdir(exist_ok=True)
        shutil.move(new / name, out / name)
    for name in before.keys() - after.keys():
        if present.get(name) == before[name] and (out / name).resolve().is_relative_to(out):
            (out / name).unlink()


def holds_only_a_bundle(folder: Path) -> bool:
    """Whether deleting it would lose nothing that `export` cannot make again."""
    listed = listed_files(folder)
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if path.is_dir() or name.as_posix() == MANIFEST or set(name.parts) & set(MADE_IN_USE):
            continue
        if not path.is_file() or listed.get(name.as_posix()) != checksum(str(path)):
            return False
    return bool(listed)
