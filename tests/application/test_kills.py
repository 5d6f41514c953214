"""Each writing command is killed, or runs out of disk, and is then run again.

`make stress` sets KILLS=200, which takes in the slow commands too.
"""

import multiprocessing
import os
import random
import shutil
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import workbench
from exporters.runtime.bundle import Bundle
from tests import forked
from tests.helpers import SMALL_BACKBONE, Rater, configure, grade_a_batch, rows
from workbench.commands.demo.leaves import draw_set
from workbench.models.storing import load_model
from workbench.store.answers import Labels
from workbench.store.photos import all_photos

KILLS = int(os.environ.get("KILLS", 0))
BRIEFLY = f"--minutes 0.02 --backbone {SMALL_BACKBONE}"
QUICK = ["add {new}", "labels import {labels}", "pick -n 7", "sync", "train", "backup out.zip"]
SLOW = [
    "init other --classes a,b",
    "restore {backup} other",
    "remove {old}",
    "labels export out.csv",
    "raters ana@example.org",
    "review",
    "models --miss-cost 3",
    "predict {new} --out out.csv",
    "export --out bundle",
    "run",
    "report",
    "simulate --budget 40 --seeds 2",
    "explain --photos 20",
    "compare default 1",
    f"sweep --backbone {SMALL_BACKBONE} --size 64",
    f"pretrain {BRIEFLY}",
    f"train --finetune {BRIEFLY}",
    f"train --small {BRIEFLY}",
    "train --recipe {recipe}",
    "detector --boxes {boxes} --size 64 --minutes 0.02",
]
COMMANDS = QUICK + SLOW * bool(KILLS)
ANOTHER_EACH_TIME = ("pick", "review", "pretrain", "train --", "detector")


@pytest.fixture(scope="module")
def season(template, drawn, server, tmp_path_factory):
    """A project in mid-season: a model, newer labels, answers to fetch and photos to send."""
    home = tmp_path_factory.mktemp("kills")
    project = workbench.Project(shutil.copytree(template, home / "project"))
    grade_a_batch(project, drawn.truth, 80)
    workbench.train(project)
    grade_a_batch(project, drawn.truth, 10)
    workbench.pick(project, 4)
    new, _ = draw_set(home / "new", 24, seed=9)
    (home / "boxes").mkdir()
    for name in list(drawn.truth)[:50]:
        (home / "boxes" / name).with_suffix(".txt").write_text("0 0.5 0.5 0.7 0.5")
    (home / "recipe.toml").write_text("[head]\nunits = 16\nepochs = 5")
    names = {"new": new, "labels": drawn.labels, "old": drawn.photos / "leaf-0001.jpg"}
    names |= {"boxes": home / "boxes", "recipe": home / "recipe.toml"}
    names["backup"] = workbench.backup(project, home / "backup.zip")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.forked"])

    def copy(words):
        folder = Path(tmp_path_factory.mktemp("copy"))
        shutil.copytree(project.folder, folder, dirs_exist_ok=True)
        copied, rater = configure(workbench.Project(folder), jobs={"queue": 0}), None
        copied.remember("name", folder.name)
        if words[0] in ("sync", "run", "raters"):
            rater = Rater(server, workbench.sync(copied, server.url, server.token).page)
            for task in rater.tasks()[:2]:
                rater.answer(task, "mild")
            workbench.pick(copied, 6, "random")
        return copied, rater

    def start(project, words, *options):
        process = context.Process(target=forked.command, args=(project.folder, words, *options))
        process.start()
        return process

    return SimpleNamespace(copy=copy, start=start, words=lambda line: line.format(**names).split())


def finish(season, project, words):
    errors = project.folder.with_suffix(".errors")
    process = season.start(project, words, None, errors)
    process.join(300)
    # A restore that was complete is not done again over its own result.
    assert process.exitcode == 0 or "is not empty" in errors.read_text(), errors.read_text()


def outcome(project, rater, line):
    """What the command should leave, however often it was interrupted."""
    assert project.db.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
    for one in workbench.versions(project):
        for branch in load_model(project, one.id).encoder.branches:
            assert not branch.weights or (project.folder / "models" / branch.weights).exists()
    for manifest in project.folder.glob("[!.]*/**/manifest.json"):
        if "/." not in str(manifest.relative_to(project.folder)):
            Bundle(manifest.parent).verify()
    status, folder = workbench.status(project), project.folder
    found = {
        "photos": [(p.id, p.group_id, p.audit) for p in all_photos(project)],
        "answers": Counter((a.photo_id, a.label) for a in Labels(project).log),
        "tasks": rater and Counter(task["data"]["photo"] for task in rater.tasks()),
        "model": (status.model.kind, status.model.labels),
        "files": sorted(p.name for p in [*folder.glob("[!.]*"), *folder.glob("reports/[!.]*")]),
        "table": (folder / "out.csv").exists() and rows(folder / "out.csv"),
        "backup": (folder / "out.zip").exists()
        and workbench.status(workbench.restore(folder / "out.zip", folder / "restored")),
        "other": (folder / "other").exists()
        and workbench.status(workbench.Project(folder / "other")),
    }
    assert not rater or max(found["tasks"].values()) == 1
    return (
        found
        if line.startswith(ANOTHER_EACH_TIME)
        else found | {"status": replace(status, model=status.model.id)}
    )


@pytest.mark.parametrize("line", COMMANDS, ids=lambda line: " ".join(line.split()[:2]))
def test_a_killed_command_finishes_when_it_is_run_again(season, line):
    words, rng = season.words(line), random.Random(line)
    project, rater = season.copy(words)
    process, began = season.start(project, words), time.monotonic()
    process.join()
    seconds, expected = time.monotonic() - began, outcome(project, rater, line)
    assert process.exitcode == 0
    due = -(-KILLS // len(COMMANDS)) or 2
    while due:
        project, rater = season.copy(words)
        for _ in range(min(due, 2)):  # The second kill may land in the recovery from the first.
            answers, process = Labels(project).log, season.start(project, words)
            process.join(rng.uniform(0, seconds))
            process.kill()
            process.join()
            due -= process.exitcode < 0
            seconds *= 1 if process.exitcode < 0 else 0.9
            assert Labels(workbench.Project(project.folder)).log[: len(answers)] == answers
        for _ in range(2 if rater else 1):  # The server may finish a dead process's import late.
            finish(season, project, words)
        assert outcome(project, rater, line) == expected
        shutil.rmtree(project.folder)


@pytest.mark.parametrize("line", QUICK, ids=lambda line: line.split()[0])
def test_a_full_disk_is_named_and_loses_nothing(season, line):
    words = season.words(line)
    (project, rater), (untouched, its_rater) = season.copy(words), season.copy(words)
    errors = project.folder.with_suffix(".errors")
    process = season.start(project, words, 20_000, errors)
    process.join()
    assert "Error: " in errors.read_text()
    assert errors.read_text().endswith("SystemExit(1)\n")
    for one in (project, untouched):
        finish(season, one, words)
    assert outcome(project, rater, line) == outcome(untouched, its_rater, line)
