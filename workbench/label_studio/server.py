"""The managed Label Studio: installed apart, on loopback, with no call-outs."""

import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from workbench.store import access
from workbench.store.access import Access
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError
from workbench.support.processes import LOOPBACK, Process, free_port, service
from workbench.support.progress import say

VERSION = "1.23.2"
USUAL_PORT = 8080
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
                ["venv", "--clear", "--python", sys.executable, str(home)],
                ["pip", "install", "--compile-bytecode", "--python", str(home), wanted],
            ):
                done = subprocess.run([find_uv_bin(), *step], capture_output=True, text=True)
                if done.returncode:
                    raise WorkbenchError(f"Label Studio could not be installed:\n{done.stderr}")
            (home / "installed").touch()
    return home / "bin" / "label-studio"


@contextmanager
def managed_server(
    project: Project, port: int | None = None, share: bool = False
) -> Iterator[tuple[Access, Process]]:
    program, port = install(), free_port(port, USUAL_PORT)
    account = access.stored(project, "managed") or Access(
        "", secrets.token_hex(20), "lead@example.org", secrets.token_urlsafe(12)
    )
    account = replace(account, url=f"http://{LOOPBACK}:{port}")
    access.store(project, "managed", account)
    settings = PRIVATE | {
        "BASE_DATA_DIR": str(project.subfolder("label-studio")),
        "USERNAME": account.username,
        "PASSWORD": account.password,
        "USER_TOKEN": account.token,
    }
    variables = {f"LABEL_STUDIO_{name}": value for name, value in settings.items()}
    # No setting stops it fetching interface tips, but a proxy that refuses does.
    variables |= dict.fromkeys(["HTTPS_PROXY", "https_proxy"], f"http://{LOOPBACK}:9")
    command = [
        str(program),
        "start",
        "--no-browser",
        "--internal-host",
        "0.0.0.0" if share else LOOPBACK,
        "--port",
        str(port),
    ]
    log = project.subfolder("logs") / "label-studio.log"
    say("Starting Label Studio. The first start takes about a minute.")
    with service("Label Studio", command, variables, f"{account.url}/health", log) as process:
        yield account, process
