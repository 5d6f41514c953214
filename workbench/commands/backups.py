"""`backup` and `restore`: a consistent copy of a project, which may be in use."""

import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from workbench.store.access import SECRETS_FILE
from workbench.store.outputs import check_output, output_file
from workbench.store.project import DATABASE_FILE, SETTINGS_FILE, Project, copy_database
from workbench.support.errors import WorkbenchError
from workbench.support.files import PARTIAL, partial_path

DATABASES = (DATABASE_FILE, "label-studio/label_studio.sqlite3")
FILES = (SETTINGS_FILE, SECRETS_FILE, "models", "reports", "label-studio")
SUFFIXES = (".zip", ".bak", ".backup", "")
PRIVATE = 0o600
"""For whatever holds credentials."""


def backup(project: Project, out: str | Path, force: bool = False) -> Path:
    """Everything but photos, bundles and the cache. Answers not yet synced are in it too."""
    check_output(project, out, "backup", force, SUFFIXES)
    target = Path(out).resolve()
    # No sync may run between the two databases' copies.
    with (
        project.lock("sync"),
        output_file(project, out, "backup", force, mode=PRIVATE) as file,
        zipfile.ZipFile(file, "w", strict_timestamps=False) as archive,
    ):
        # Databases first: every file that they name has been written by then.
        for name in DATABASES:
            if (project.folder / name).exists():
                with partial_path(target.parent) as scratch:
                    scratch.mkdir(0o700)
                    copy_database(project.folder / name, scratch / "copy")
                    archive.write(scratch / "copy", name, zipfile.ZIP_DEFLATED)
        for top in (project.folder / name for name in FILES):
            for path in [top, *top.rglob("*")]:
                name = path.relative_to(project.folder).as_posix()
                unfinished = name.startswith("models/.") or PARTIAL.search(name)
                if path.is_file() and not (
                    name.startswith(DATABASES) or unfinished or path == target
                ):
                    with suppress(FileNotFoundError):  # Training clears away what no model uses.
                        archive.write(path, name)
    return target


def restore(archive: str | Path, folder: str | Path) -> Project:
    """Into a new folder, so that nothing is ever overwritten."""
    archive, folder = Path(archive), Path(folder).resolve()
    if not _is_backup(archive):
        raise WorkbenchError(f"{archive} is not a backup made by `workbench backup`.")
    if folder.exists() and any(folder.iterdir()):
        raise WorkbenchError(f"{folder} is not empty. Name a new folder.")
    with partial_path(folder.parent) as scratch:
        scratch.mkdir(0o700)
        unpacked = scratch / "project"
        try:
            shutil.unpack_archive(archive, unpacked, "zip")
        except (zipfile.BadZipFile, zlib.error) as error:
            raise WorkbenchError(f"{archive} is damaged: {error}. Use another backup.") from None
        server = unpacked / "label-studio"
        for path in [unpacked / SECRETS_FILE, unpacked / ".env", server, *server.rglob("*")]:
            if path.exists():
                path.chmod(0o700 if path.is_dir() else PRIVATE)
        if folder.exists():
            folder.rmdir()  # Windows renames onto no folder, not even an empty one.
        unpacked.replace(folder)
    return Project(folder)


def _is_backup(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {SETTINGS_FILE, DATABASE_FILE} <= set(archive.namelist())
