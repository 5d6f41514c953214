"""The managed Label Studio: installed apart, on loopback, with no call-outs."""

import os
import secrets
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from workbench.store import access
from workbench.store.access import Access
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError
from workbench.support.processes import LOOPBACK, Process, free_port, network_addresses, service
from workbench.support.progress import say

VERSION = "1.23.2"
PYTHON = ">=3.11,<3.14"
"""The NumPy that this version pins has no wheels for ours. uv finds or downloads another."""
USUAL_PORT = 8080
SECRET_FILES = ("label_studio.sqlite3", ".env")
RESET_PASSWORD = """
import sys
from label_studio.server import main
sys.argv[1:1] = ["reset_password", "--password=" + sys.stdin.read()]
main()
"""
PRIVATE = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "FEATURE_FLAGS_OFFLINE": "true",
    "DISABLE_SIGNUP_WITHOUT_LINK": "true",
    "ENABLE_LEGACY_API_TOKEN": "true",
}


def install() -> Path:
    """Label Studio's program. Its pins clash with ours, so it has an environment of its own."""
    home = user_cache_path("severity-workbench", ensure_exists=True) / f"label-studio-{VERSION}"
    with FileLock(f"{home}.lock"):
        if not (home / "installed").exists():
            say(f"Installing Label Studio {VERSION} in {home}. This happens once.")
            wanted = f"label-studio=={VERSION}"
            for step in (
                ["venv", "--clear", "--no-project", "--python", PYTHON, str(home)],
                ["pip", "install", "--compile-bytecode", "--python", str(home), wanted],
            ):
                done = subprocess.run([find_uv_bin(), *step], capture_output=True, text=True)
                if done.returncode:
                    raise WorkbenchError(f"Label Studio could not be installed:\n{done.stderr}")
            (home / "installed").touch()
    scripts = sysconfig.get_path("scripts", "venv", {"base": str(home)})
    program = shutil.which("label-studio", path=scripts)
    if not program:
        raise WorkbenchError(f"Label Studio's program is gone. Delete {home}, and try again.")
    return Path(program)


@contextmanager
def managed_server(
    project: Project, port: int | None = None, share: bool = False
) -> Iterator[tuple[Access, Process]]:
    program, port = install(), free_port(port, USUAL_PORT)
    account = access.stored(project, "managed") or Access(
        "", secrets.token_hex(20), "lead@example.org", secrets.token_urlsafe(12)
    )
    shared_url = f"http://{network_addresses()[0]}:{port}" if share else ""
    account = replace(account, url=f"http://{LOOPBACK}:{port}", shared_url=shared_url)
    access.store(project, "managed", account)
    variables = _variables(project) | {
        "LABEL_STUDIO_USERNAME": account.username,
        "LABEL_STUDIO_PASSWORD": account.password,
        "LABEL_STUDIO_USER_TOKEN": account.token,
    }
    host = "0.0.0.0" if share else LOOPBACK
    command = [str(program), "start", "--no-browser", "--internal-host", host, "--port", str(port)]
    log = project.subfolder("logs") / "label-studio.log"
    say("Starting Label Studio. The first start takes about a minute.")
    with (
        project.lock(access.SERVER_LOCK),
        service("Label Studio", command, variables, f"{account.url}/health", log) as process,
    ):
        for name in SECRET_FILES:
            _restrict(_data_folder(project) / name, 0o600)
        yield account, process


def set_password(project: Project, email: str, password: str) -> None:
    """The server may be running or not. The password stays off the command line."""
    python = shutil.which("python", path=install().parent) or "python"
    done = subprocess.run(
        [python, "-c", RESET_PASSWORD, f"--username={email}"],
        input=password,
        env=os.environ | _variables(project),
        cwd=_data_folder(project),
        capture_output=True,
        text=True,
    )
    if "successfully changed" not in done.stdout:
        said = (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]
        raise WorkbenchError(f"Label Studio did not change the password of {email}: {said}")


def _data_folder(project: Project) -> Path:
    """Its database holds the tokens, so only the owner may enter."""
    folder = project.subfolder("label-studio")
    _restrict(folder, 0o700)
    return folder


def _restrict(path: Path, mode: int) -> None:
    with suppress(FileNotFoundError, PermissionError):  # A USB drive may have no modes.
        path.chmod(mode)


def _variables(project: Project) -> dict[str, str]:
    settings = PRIVATE | {"BASE_DATA_DIR": str(_data_folder(project))}
    variables = {f"LABEL_STUDIO_{name}": value for name, value in settings.items()}
    # No setting stops it fetching interface tips, but a proxy that refuses does.
    variables |= dict.fromkeys(["HTTPS_PROXY", "https_proxy"], f"http://{LOOPBACK}:9")
    # It prints characters that Windows' usual code pages lack.
    return variables | {"PYTHONUTF8": "1"}
