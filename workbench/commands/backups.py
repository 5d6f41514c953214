"""`backup` and `restore`: a consistent copy of a project, which may be in use."""

import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

from workbench.store.access import SECRETS_FILE
from workbench.store.project import DATABASE_FILE, SETTINGS_FILE, Project
from workbench.support.errors import WorkbenchError

DATABASES = (DATABASE_FILE, "label-studio/label_studio.sqlite3")
FILES = (SETTINGS_FILE, SECRETS_FILE, "models", "reports", "label-studio")


def backup(project: Project, out: str | Path) -> Path:
    """Everything but photos, bundles and the cache. Answers not yet synced are in it too."""
    out = Path(out).resolve()
    if out.is_dir() or (out.exists() and not _is_backup(out)):
        raise WorkbenchError(f"{out} exists and is not a backup. Name a new file.")
    out.parent.mkdir(parents=True, exist_ok=True)
    # No sync may run between the two databases' copies.
    with project.lock("sync"), tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        partial, snapshot = Path(scratch) / "backup", Path(scratch) / "snapshot"
        with zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
            # Databases first: every file that they name has been written by then.
            for name in DATABASES:
                if (project.folder / name).exists():
                    snapshot.unlink(missing_ok=True)
                    with closing(sqlite3.connect(project.folder / name, timeout=120)) as source:
                        source.execute("VACUUM INTO ?", [str(snapshot)])
                    archive.write(snapshot, name, zipfile.ZIP_DEFLATED)
            for top in (project.folder / name for name in FILES):
                for path in [top, *top.rglob("*")]:
                    name = path.relative_to(project.folder).as_posix()
                    if (
                        path.is_file()
                        and not name.startswith((*DATABASES, "models/."))
                        and not path.is_relative_to(scratch)
                        and path != out
                    ):
                        with suppress(
                            FileNotFoundError
                        ):  # Training clears away what no model uses.
                            archive.write(path, name)
        partial.chmod(0o600)  # It holds the credentials.
        partial.replace(out)
    return out


def restore(archive: str | Path, folder: str | Path) -> Project:
    """Into a new folder, so that nothing is ever overwritten."""
    archive, folder = Path(archive), Path(folder).resolve()
    if not _is_backup(archive):
        raise WorkbenchError(f"{archive} is not a backup made by `workbench backup`.")
    if folder.exists() and any(folder.iterdir()):
        raise WorkbenchError(f"{folder} is not empty. Name a new folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        unpacked = Path(scratch) / "project"
        try:
            shutil.unpack_archive(archive, unpacked, "zip")
        except (zipfile.BadZipFile, zlib.error) as error:
            raise WorkbenchError(f"{archive} is damaged: {error}. Use another backup.") from None
        if (unpacked / SECRETS_FILE).exists():
            os.chmod(unpacked / SECRETS_FILE, 0o600)
        unpacked.replace(folder)
    return Project(folder)


def _is_backup(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {SETTINGS_FILE, DATABASE_FILE} <= set(archive.namelist())
