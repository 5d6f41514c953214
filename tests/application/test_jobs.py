import os
import shutil
import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import psutil
import pytest
from PIL import Image

import workbench
from tests.helpers import COMMAND, by_name, configure, eventually, grade_a_batch, label
from workbench.commands import passes
from workbench.commands.cron import cron_trigger
from workbench.commands.demo.leaves import draw_leaf, draw_set
from workbench.commands.new_photos import add_new_photos
from workbench.selection.budget import allowance
from workbench.store.access import Access, store
from workbench.store.answers import Answer, Labels, Origin, record
from workbench.support.files import now
from workbench.support.watchdog import is_alive
from workbench.training import networks


def test_passes_train_export_refill_idle_and_roll_back(project, drawn):
    flag = project.folder / "reachable"
    project = configure(project, jobs={"after_promotion": [shutil.which("test"), "-e", str(flag)]})
    current = project.folder / "exports" / "current"
    grade_a_batch(project, drawn.truth)
    first = workbench.run(project)
    assert "`after_promotion` failed" in first.failed[0]
    assert (current.resolve().name, workbench.status(project).waiting) == ("model-1-onnx", 40)
    flag.touch()
    assert workbench.run(project).done == ["Delivered model 1."]

    idle = (
        "import sys, workbench as w; assert not w.run(w.Project(sys.argv[1])).done;"
        "assert 'torch' not in sys.modules"
    )
    for _ in range(2):
        subprocess.run([sys.executable, "-c", idle, project.folder], check=True)
    assert [one.count for one in workbench.passes(project)] == [1, 1, 2]

    label(project, drawn.truth)
    workbench.run(project)
    assert current.resolve().name == "model-2-onnx"
    workbench.use_model(project, 1)
    for _ in range(2):
        workbench.run(project)
    assert (current.resolve().name, workbench.status(project).model.id) == ("model-1-onnx", 1)


def test_with_label_studio_down_a_pass_does_the_rest_and_exits_3(project):
    store(project, "current", Access("http://127.0.0.1:9", "token"))
    done = subprocess.run([*COMMAND, "-C", project.folder, "run"], capture_output=True, text=True)
    assert (done.returncode, workbench.status(project).waiting) == (3, 40)
    assert "cannot be reached" in done.stdout
    with project.lock("run"):
        assert subprocess.run([*COMMAND, "-C", project.folder, "run"]).returncode == 4


def test_one_class_is_not_promoted(project):
    label(project, {f"leaf-000{n}.jpg": "mild" for n in range(9)})
    assert "only one class" in workbench.run(project).done[0]
    assert workbench.status(project).model is None


def test_new_photos_are_added_and_strange_ones_flagged(project, drawn, tmp_path):
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    workbench.add(project, [inbox])
    label(project, drawn.truth)
    draw_set(inbox, 10, seed=4)
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (24, 32, 3), "u1")).save(
        inbox / "odd.png"
    )
    added, flagged = add_new_photos(project)
    assert "Added 11 photos" in added
    assert flagged.endswith("odd.png")
    assert flagged.count("leaf-") <= 1


def test_a_finetune_leaves_quick_passes_free(trained, monkeypatch):
    trained, meanwhile = configure(trained, jobs={"heavy_minutes": 0.02}), []
    monkeypatch.setattr(passes, "FINETUNE_FROM", 100)
    monkeypatch.setattr(passes, "publish", lambda project: [])
    stop_early = networks.Training._stop_early

    def run_a_pass_first(*arguments):
        meanwhile.append(workbench.run(workbench.Project(trained.folder)))
        return stop_early(*arguments)

    monkeypatch.setattr(networks.Training, "_stop_early", run_a_pass_first)
    assert "held-out labels it changes the log loss" in workbench.run(trained, heavy=True).done[0]
    assert [one.failed for one in meanwhile] == [[]]
    assert workbench.run(trained, heavy=True).done == []


@pytest.mark.parametrize(
    ("budget", "left"),
    [
        ({"photos": 30}, 5),
        ({"photos": 30, "per_week": True}, 15),
        ({"hours": 0.5}, 35),
        ({"photos": 9}, 0),
    ],
)
def test_the_budget_caps_refilling(project, budget, left):
    ids = [photo.id for photo in by_name(project).values()]
    times = ["2020-01-01T00:00:00Z"] * 10 + [now()] * 10
    record(
        project,
        [
            Answer(k, "grade", "mild", "a", Origin.GRADING, "s", "k", at, 30)
            for k, at in zip(ids, times, strict=False)
        ],
    )
    assert allowance(configure(project, budget=budget), Labels(project), waiting=5) == left


def test_a_spent_budget_is_said(project):
    project = configure(project, budget={"photos": 6})
    assert workbench.run(project).done == ["Picked 6 photos."]
    assert "budget is spent" in workbench.run(project).done[0]


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 2 * * 0", [3, 10, 17]),
        ("0 2 * * 7", [3, 10, 17]),
        ("0 2 * * 1-5", [4, 5, 6, 7, 8, 11]),
        ("0 2 * jan TUE", [5, 12]),
        ("0 2 * * sun-thu", [3, 4, 5, 6, 7, 10]),
        ("0 2 * * fri-sun", [3, 8, 9, 10]),
        ("0 2 * * */3", [3, 6, 9, 10]),
        ("0 2 6,15 * mon", [4, 6, 11, 15, 18]),
        ("0 2 */2 * mon", [11, 25]),
        ("@daily", [3, 4, 5]),
        ("@weekly", [3, 10]),
    ],
)
def test_cron_expressions_mean_what_they_do_in_cron(expression, days):
    trigger, time, found = cron_trigger(expression), datetime(2027, 1, 2, 12).astimezone(), []
    for _ in days:  # From a Saturday.
        time = trigger.get_next_fire_time(None, time + timedelta(minutes=1))
        found.append(time.day)
    assert found == days


@pytest.mark.parametrize(
    "expression", ["@reboot", "0 2 * *", "0 2 * * 8", "0 2 * * */0", "61 * * * *"]
)
def test_a_wrong_cron_expression_is_named(expression):
    with pytest.raises(workbench.WorkbenchError, match="must be a cron expression"):
        cron_trigger(expression)


@pytest.mark.parametrize("ending", ["psutil.Process().kill()", "pass"])
def test_children_and_theirs_end_with_their_parent_even_if_it_is_killed(tmp_path, ending):
    (tmp_path / "service.py").write_text("""
import os, pathlib, subprocess, sys
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
print(os.getpid(), worker.pid, flush=True)
worker.wait()
""")
    script = f"""
import psutil, subprocess, sys
from workbench.support.processes import child
with child([sys.executable, "service.py"], stdout=subprocess.PIPE) as service:
    print(service.stdout.readline().decode(), flush=True)
    sys.stdin.read()
    {ending}
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    no_shell = os.environ | {"PATH": ""}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, env=no_shell, **pipes
    ) as up:
        family = [psutil.Process(int(pid)) for pid in up.stdout.readline().split()]
        assert len(family) == 2 and all(map(is_alive, family))
    assert eventually(lambda: not any(map(is_alive, family)), 20)


def test_later_photos_of_a_plant_join_its_group_by_the_remembered_table(project, drawn, tmp_path):
    plants, inbox = tmp_path / "plants.csv", tmp_path / "inbox"
    plants.write_text("file,group\nleaf-0001.jpg,P1\nnext-week.jpg,P1\n")
    inbox.mkdir()
    workbench.add(project, [drawn.photos, inbox], plants)
    draw_leaf(0.4, np.random.default_rng(1)).save(inbox / "next-week.jpg")
    workbench.run(project)
    plants.write_text(plants.read_text() + "leaf-0002.jpg,P1\n")
    workbench.run(project)
    photos = by_name(project)
    assert (
        len({photos[n].group_id for n in ("leaf-0001.jpg", "leaf-0002.jpg", "next-week.jpg")}) == 1
    )
