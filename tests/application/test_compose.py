"""The Compose file's own commands, variables and health checks, run as plain processes."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import workbench
from tests.helpers import ROOT, Rater, eventually, needs
from workbench.label_studio.server import install
from workbench.support.processes import child, free_port

VARIABLES = {
    "PHOTOS": "/tmp",
    "TZ": "Asia/Kolkata",
    "DATABASE_PASSWORD": secrets.token_hex(8),
    "STUDIO_EMAIL": "lead@example.org",
    "STUDIO_PASSWORD": secrets.token_hex(8),
    "STUDIO_TOKEN": secrets.token_hex(20),
}


def compose_config(variables, profile="cpu"):
    plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    program = (
        ["docker", "compose"]
        if plugin
        else [needs(shutil.which("docker-compose"), "Docker Compose")]
    )
    command = [
        *program,
        "-f",
        ROOT / "docker-compose.yml",
        "--profile",
        profile,
        "config",
    ]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize("name", VARIABLES)
def test_no_secret_has_a_default(name):
    assert f"Set {name}" in compose_config(VARIABLES | {name: ""}).stderr


def test_the_gpu_profile_reserves_a_gpu():
    services = yaml.safe_load(compose_config(VARIABLES, "gpu").stdout)["services"]
    assert services["scheduler-gpu"]["deploy"]["resources"]["reservations"]["devices"]
    assert all("healthcheck" in one and ":" in one["image"] for one in services.values())


@pytest.mark.parametrize("profile", ["cpu", "gpu"])
def test_one_service_builds_this_version_and_all_of_ours_know_the_time_zone(profile):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    services = yaml.safe_load(compose_config(VARIABLES, profile).stdout)["services"].values()
    ours = [one for one in services if one["image"].startswith("severity-workbench")]
    assert {one["image"] for one in ours} == {f"severity-workbench:{version}"}
    assert sum("build" in one for one in ours) == 1
    assert {one["environment"]["TZ"] for one in ours} == {VARIABLES["TZ"]}


@pytest.mark.slow
def test_the_services_work_together_on_postgresql(project, tmp_path):
    services = yaml.safe_load(compose_config(VARIABLES).stdout)["services"]
    postgres = needs(sorted(Path("/usr/lib/postgresql").glob("*/bin")), "PostgreSQL")[-1]
    ports = {usual: str(free_port(None, 0)) for usual in ("5432", "8080", "8501")}
    whole = {
        "postgres": "127.0.0.1",
        "0.0.0.0": "127.0.0.1",
        "/project": str(project.folder),
        "/label-studio/data": str(tmp_path / "data"),
        "label-studio": str(install()),
    }
    path = os.pathsep.join([str(Path(sys.executable).parent), str(postgres), os.environ["PATH"]])

    def local(word):
        word = whole.get(word, word).replace("//label-studio:", "//127.0.0.1:")
        for usual, free in ports.items():
            word = free if word == usual else word.replace(f":{usual}", f":{free}")
        return word

    def start(name, command=None, **options):
        env = (
            os.environ
            | {"PATH": path}
            | {k: local(v) for k, v in services[name]["environment"].items()}
        )
        stack.enter_context(
            child(
                command or [*map(local, services[name]["command"])],
                env=env,
                **{"cwd": ROOT} | options,
            )
        )
        check = [*map(local, services[name]["healthcheck"]["test"][1:])]
        eventually(lambda: subprocess.run(check, env=env, capture_output=True).returncode == 0, 400)

    with ExitStack() as stack:
        home, database = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            services["postgres"]["environment"],
        )
        owner = {"cwd": home, "user": "nobody" if os.geteuid() == 0 else None}
        shutil.chown(home, owner["user"] or os.getuid())
        (home / "password").write_text(database["POSTGRES_PASSWORD"])
        initdb = [
            postgres / "initdb",
            "-N",
            "-E",
            "UTF8",
            "-A",
            "scram-sha-256",
            "--pwfile",
            "password",
            "-U",
            database["POSTGRES_USER"],
            "data",
        ]
        subprocess.run(initdb, check=True, **owner)
        create = f"CREATE DATABASE {database['POSTGRES_DB']}".encode()
        subprocess.run(
            [postgres / "postgres", "--single", "-D", "data", "postgres"],
            input=create,
            check=True,
            **owner,
        )
        start(
            "postgres",
            [
                "postgres",
                "-F",
                "-D",
                "data",
                "-h",
                "127.0.0.1",
                "-p",
                ports["5432"],
                "-k",
                str(home),
            ],
            **owner,
        )
        for name in ("label-studio", "dashboard", "scheduler"):
            start(name)
        eventually(lambda: workbench.passes(project))
        server = SimpleNamespace(
            url=f"http://127.0.0.1:{ports['8080']}", token=VARIABLES["STUDIO_TOKEN"]
        )
        rater = Rater(server, "/projects/1/")
        assert len(rater.tasks()) == 40
        rater.answer(rater.tasks()[0], "mild")
        eventually(lambda: workbench.status(project).labelled == 1)
        assert not list((tmp_path / "data").glob("*.sqlite3"))
