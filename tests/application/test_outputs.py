"""A command replaces only its own earlier, unedited output."""

import os
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import workbench
from tests.paper import load, paper_project
from workbench import WorkbenchError
from workbench.support.files import write_whole

WRITERS = {
    "labels": lambda project, path, force: workbench.export_labels(project, path, force=force),
    "backup": lambda project, path, force: workbench.backup(project, path, force),
}
ENDINGS = {"labels": (".csv", ".xlsx", ""), "backup": (".zip", "")}
FREE = ["out.csv", "out.xlsx", "new/out.zip", "out", "out.pdf", "project/out.csv"]
NEVER = [
    "project/workbench.db",
    "project/workbench.toml",
    "project/workbench.db-journal",
    "project/new/../models/head",
    "other/project/workbench.db",
    "link.csv",
    "photos/scan",
    "photos",
]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {path: path.read_bytes() for path in files if ".locks" not in path.parts}


@settings(max_examples=25, phases=[Phase.generate])
@given(
    st.lists(
        st.tuples(
            st.sampled_from([*WRITERS, "user"]),
            st.sampled_from(FREE[:4]) | st.sampled_from(FREE + NEVER),
            st.booleans(),
        ),
        min_size=6,
        max_size=12,
    )
)
def test_a_command_writes_its_file_or_changes_nothing_and_says_why(tmp_path_factory, steps):
    home = tmp_path_factory.mktemp("outputs")
    project, _ = paper_project(home, ["a.jpg", "scan"]), paper_project(home / "other")
    load(project, "file,label\na.jpg,1")
    write_whole(home / "photos" / "scan", b"a photo")
    (home / "link.csv").symlink_to(project.folder / "workbench.db")
    authors = {}
    for writer, name, force in steps:
        path = home / name
        if writer == "user":
            if name in FREE:
                write_whole(path, b"my own work")
                authors[name] = writer
            continue
        before = contents(home)
        fits = name in FREE and path.suffix in ENDINGS[writer]
        if fits and (force or authors.get(name, writer) == writer):
            WRITERS[writer](project, path, force)
            authors[name] = writer
            assert zipfile.is_zipfile(path) == (writer == "backup" or path.suffix == ".xlsx")
            changed = {
                file for file, content in contents(home).items() if before.get(file) != content
            }
            assert changed <= {path, project.folder / "workbench.db"}
        else:
            with pytest.raises(WorkbenchError, match="--force" if fits else "Name|Change its"):
                WRITERS[writer](project, path, force)
            assert contents(home) == before


def test_excel_is_real_and_runs_no_text(tmp_path):
    project = paper_project(tmp_path, classes=["=1+1", "007"])
    load(project, "file,label\na.jpg,=1+1\nb.jpg,007")
    workbench.export_labels(project, tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [("=1+1", "s"), ("007", "s")]


def test_what_a_killed_command_left_is_swept_and_a_running_ones_is_not(tmp_path):
    script = """
import pathlib, sys
from workbench.support.files import partial_path
with partial_path(pathlib.Path(sys.argv[1])) as scratch:
    (scratch / "half").mkdir(parents=True)
    print(flush=True)
    sys.stdin.read()
"""
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        write_whole(tmp_path / "out", b"")
        assert len(os.listdir(tmp_path)) == 2
        process.kill()
    write_whole(tmp_path / "out", b"")
    assert os.listdir(tmp_path) == ["out"]


def test_credentials_stay_private_in_a_backup_and_after_it(tmp_path):
    project = paper_project(tmp_path)
    private = ["secrets.json", "label-studio/.env"]
    for name in private:
        write_whole(project.folder / name, b"{}", 0o600)
    archive = workbench.backup(project, tmp_path / "season.2026-05-31")
    restored = workbench.restore(archive, tmp_path / "restored").folder
    for path in [archive, restored / "label-studio", *(restored / name for name in private)]:
        assert not path.stat().st_mode & 0o077, path
