import json
import re
import subprocess
import sys

import pytest
import typer

import workbench
from tests.helpers import ROOT
from workbench.cli import app, main
from workbench.store.scales import READY_SCALES


def commands(group=None, prefix=()):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield from (
            commands(command, (*prefix, name))
            if hasattr(command, "commands")
            else [((*prefix, name), command)]
        )


def call(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(word) for word in arguments])
    return stopped.value.code, *capsys.readouterr()


@pytest.mark.parametrize(("words", "command"), list(commands()), ids=lambda value: str(value)[:20])
def test_each_command_has_an_example_and_is_in_the_reference(capsys, words, command):
    assert "Example: workbench" in call(capsys, *words, "--help")[1]
    (row,) = re.findall(
        rf"^\| `{' '.join(words)}[ `].*", (ROOT / "docs" / "commands.md").read_text(), re.M
    )
    flags = [
        p.secondary_opts if p.default is True else p.opts + p.secondary_opts for p in command.params
    ]
    options = {flag for names in flags for flag in names if flag.startswith("-")}
    assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", row)) == options


@pytest.mark.parametrize("scale", READY_SCALES)
def test_ready_scales_name_their_healthy_class(capsys, tmp_path, scale):
    code, out, _ = call(capsys, "init", tmp_path, "--scale", scale)
    assert (code, out.splitlines()[-1]) == (0, f"Next: workbench -C {tmp_path} add FOLDER")
    assert workbench.Project(tmp_path).scale == READY_SCALES[scale]
    assert READY_SCALES[scale].healthy_number == 0


def test_json_is_one_document_wherever_the_flag_stands(capsys, project):
    picked = json.loads(call(capsys, "--json", "-C", project.folder, "pick", "-n", 3)[1])
    assert [list(photo) for photo in picked["photos"]] == [["id", "path", "reason", "mark"]] * 3
    status = json.loads(call(capsys, "-C", project.folder, "status", "--json")[1])
    assert (status["photos"], status["labelled"], status["waiting"]) == (200, 0, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("init new --scale tea", "must be one of tea-red-spider-mite"),
        ("init new --classes a,A", "must differ"),
        ("init new --classes a,b --audit 2", "audit: "),
        ("init . --classes a,b", "is a project already"),
        ("add nowhere", "does not exist"),
        ("pick -n 0", "1 to 2000"),
        ("pick --strategy best", "must be one of default"),
        ("train", "workbench pick"),
        ("evaluate", "workbench train"),
        ("sync", "workbench up"),
        ("simulate", "needs 50"),
        ("export --target phone", "must be one of onnx"),
        ("pretrain --backbone resnet5", "Close names: resnet50"),
        ("labels import workbench.db", "header row|cannot be read"),
    ],
)
def test_errors_name_the_cause_or_the_fix(capsys, project, arguments, message):
    code, out, err = call(
        capsys,
        "-C",
        project.folder,
        *arguments.replace("workbench.db", str(project.folder / "workbench.db")).split(),
    )
    assert (code, out) == (1, "")
    assert re.search(message, err)


def test_a_mistyped_setting_is_named(capsys, project):
    path = project.folder / "workbench.toml"
    path.write_text(path.read_text().replace("queue =", "queu ="))
    assert "jobs.queu" in call(capsys, "-C", project.folder, "status")[2]


def test_a_newer_format_is_refused(project):
    project.db.execute("PRAGMA user_version = 99")
    with pytest.raises(workbench.WorkbenchError, match="Upgrade"):
        workbench.Project(project.folder)


def test_the_daily_commands_start_without_torch(project, drawn):
    script = f"""
import contextlib, sys
from workbench.cli import main
for words in (["status"], ["pick"], ["labels", "import", "{drawn.labels}"], ["train"]):
    try:
        main(["-C", "{project.folder}", *words])
    except SystemExit as stopped:
        assert not stopped.code
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
