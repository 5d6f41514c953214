"""The invariants, under any order of events, a failing server, and everything at once."""

import contextlib
import itertools
import shutil
import sqlite3
import subprocess
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from subprocess import PIPE, STDOUT
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from PIL import Image

import workbench
from tests.helpers import COMMAND, Rater, configure, grade_a_batch, render
from workbench.commands.demo.leaves import CLASSES, draw_leaf
from workbench.label_studio import client
from workbench.label_studio.queues import Queue
from workbench.label_studio.server import managed_server
from workbench.store.access import store, stored
from workbench.store.answers import Labels
from workbench.store.audit import audit_sample
from workbench.store.photos import all_photos


def test_any_order_of_adds_picks_answers_edits_deletions_and_syncs(
    project, drawn, server, tmp_path_factory
):
    class Season(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            folder = tmp_path_factory.mktemp("season")
            self.project = workbench.Project(shutil.copytree(project.folder, folder / "project"))
            self.project.remember("name", folder.name)
            self.offered = [photo.id for photo in workbench.pick(self.project, 3).photos]
            self.rater = Rater(server, workbench.sync(self.project, server.url, server.token).page)
            self.expected, self.log, self.trained = {}, [], set()

        def task(self, number):
            tasks = self.rater.tasks()
            return tasks[number % len(tasks)]

        @rule(number=st.integers(0, 199), copy=st.booleans())
        def add(self, number, copy):
            """A new leaf, or another shot of a known one."""
            file = self.project.folder / f"new-{number}.png"
            rng, old = np.random.default_rng(number), drawn.photos / f"leaf-{number:04}.jpg"
            if not file.exists():
                (Image.open(old) if copy else draw_leaf(0.2, rng)).save(file)
            workbench.add(self.project, [file])

        @rule(count=st.integers(1, 2))
        def pick(self, count):
            self.offered += [photo.id for photo in workbench.pick(self.project, count).photos]

        @rule(number=st.integers(0, 9), grade=st.sampled_from(CLASSES))
        def answer_or_edit(self, number, grade):
            task = self.task(number)
            for old in task["annotations"]:
                body = {"result": self.rater.result(grade)}
                self.rater.call("PATCH", f"/api/annotations/{old['id']}/", json=body)
            if not task["annotations"]:
                self.rater.answer(task, grade)

        @rule(number=st.integers(0, 9))
        def delete_answer(self, number):
            for old in self.task(number)["annotations"]:
                self.rater.call("DELETE", f"/api/annotations/{old['id']}/")

        @precondition(lambda self: len(self.rater.tasks()) > 1)
        @rule(number=st.integers(0, 9))
        def delete_task(self, number):
            self.rater.call("DELETE", f"/api/tasks/{self.task(number)['id']}/")

        @rule()
        def sync(self):
            workbench.sync(self.project)
            tasks = self.rater.tasks()
            assert len({task["data"]["photo"] for task in tasks}) == len(tasks)
            for task in tasks:
                self.expected.pop(task["data"]["photo"], None)
                for answer in task["annotations"]:
                    (grade,) = answer["result"][0]["value"]["choices"]
                    self.expected[task["data"]["photo"]] = CLASSES.index(grade)

        @invariant()
        def nothing_is_lost_doubled_or_leaked(self):
            labels = Labels(self.project)
            assert labels.of == self.expected
            assert labels.log[: len(self.log)] == self.log
            self.log = labels.log
            assert len(set(self.offered)) == len(self.offered)
            photos = all_photos(self.project)
            self.trained |= {photo.id for photo in photos if not photo.audit}
            training = {photo.group_id for photo in photos if photo.id in self.trained}
            assert not training & {photo.group_id for photo in photos if photo.audit}
            assert all(
                photo.id in self.offered for photo in audit_sample(self.project, labels).photos
            )

    run_state_machine_as_test(Season, settings=settings(max_examples=3, stateful_step_count=20))


@pytest.fixture
def unreliable(server):
    """The real server behind a proxy, which fails each request that `fault` names a way for."""
    state = SimpleNamespace(fault=lambda request: None, late=[])

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = state.fault(f"{self.command} {self.path}")
            headers = {
                k: v
                for k, v in self.headers.items()
                if k.lower() in ("authorization", "content-type")
            }
            send = partial(
                httpx.request, self.command, server.url + self.path, content=body, headers=headers
            )
            if fault == "late":
                state.late.append(send)
                return time.sleep(1.5)
            reply = httpx.Response(502, text="<html>") if fault == "error" else send(timeout=60)
            if fault == "page":
                reply = httpx.Response(200, text="<html>Log in to the network")
            if fault != "drop":
                self.send_response(reply.status_code)
                self.send_header("Content-Type", reply.headers.get("Content-Type", "text/html"))
                self.send_header("Content-Length", str(len(reply.content)))
                self.end_headers()
                self.wfile.write(reply.content[: -5 if fault == "cut" else None])

        do_GET = do_POST = do_PATCH = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        state.url = f"http://127.0.0.1:{proxy.server_port}"
        yield state
        proxy.shutdown()


def test_a_failure_at_each_request_of_a_sync_loses_and_doubles_nothing(project, server, unreliable):
    workbench.pick(project, 2)
    rater = Rater(server, workbench.sync(project, unreliable.url, server.token).page)
    for step, fault in zip(itertools.count(), itertools.cycle(["error", "drop", "page", "cut"])):
        rater.answer(next(task for task in rater.tasks() if not task["annotations"]), "mild")
        workbench.pick(project, 1, "random")
        requests = itertools.count()
        unreliable.fault = lambda _, n=requests, at=step // 2, how=fault: (
            how if next(n) == at else None
        )
        with contextlib.suppress(workbench.WorkbenchError):
            workbench.sync(project)
        unreliable.fault = lambda _: None
        workbench.sync(project)
        assert len(rater.tasks()) == len({t["data"]["photo"] for t in rater.tasks()}) == step + 3
        assert len(Labels(project).log) == step + 1
        if next(requests) <= step // 2:
            break
    assert step > 10


def test_an_import_that_lands_after_its_timeout_is_not_doubled(
    project, server, unreliable, monkeypatch
):
    rater = Rater(server, workbench.sync(project, unreliable.url, server.token).page)
    workbench.pick(project, 3)
    unreliable.fault = lambda line: "late" if line.endswith("/import") else None
    with monkeypatch.context() as patch, pytest.raises(workbench.WorkbenchError, match="Timeout"):
        patch.setattr(client, "TIMEOUT", httpx.Timeout(1))
        workbench.sync(project)
    unreliable.fault = lambda _: None
    workbench.sync(project)
    unreliable.late[0]()
    rater.answer(rater.tasks()[-1], "severe")
    assert (len(rater.tasks()), workbench.sync(project).waiting, len(rater.tasks())) == (6, 2, 3)
    assert list(Labels(project).of.values()) == [3]


def test_a_server_that_is_killed_in_mid_push_carries_on_after_its_restart(
    project, server, monkeypatch
):
    # A new database takes Label Studio half a minute to set up.
    folders = [one.subfolder("label-studio") for one in (server.project, project)]
    old, new = (sqlite3.connect(folder / "label_studio.sqlite3") for folder in folders)
    old.backup(new)
    store(project, "managed", stored(server.project, "managed"))
    workbench.pick(project, 25)
    with managed_server(project) as (access, process), monkeypatch.context() as patch:
        create = Queue.create_tasks

        def then_die(queue, data):
            create(queue, data)
            rater = Rater(access, queue.page)
            rater.answer(rater.tasks()[0], "mild")
            process.kill()

        patch.setattr(Queue, "create_tasks", then_die)
        with pytest.raises(workbench.WorkbenchError, match="Nothing is lost"):
            workbench.sync(project, access.url, access.token)
    with managed_server(project) as (access, _):
        synced = workbench.sync(project, access.url, access.token)
        assert (synced.pushed, synced.pulled, len(Rater(access, synced.page).tasks())) == (5, 1, 25)


@pytest.mark.slow
def test_passes_commands_and_the_dashboard_at_once_and_no_secret_gets_out(
    project, drawn, server, monkeypatch
):
    project = configure(project, jobs={"queue": 12})
    grade_a_batch(project, drawn.truth, 70)
    workbench.train(project)
    workbench.pick(project, 3)
    rater = Rater(server, workbench.sync(project, server.url, server.token).page)
    rater.answer(rater.tasks()[0], "mild")
    lines = ["run", "run", "pick -n 5", "sync", "train", "report"]
    running = [
        subprocess.Popen(
            [*COMMAND, "-C", project.folder, *line.split()], stdout=PIPE, stderr=STDOUT
        )
        for line in lines
    ]
    for title in itertools.cycle(["Budget", "Queue", "Model"]):
        page = render(project, monkeypatch, title)
        assert not page.exception
        assert not page.warning
        if all(process.poll() is not None for process in running):
            break
        time.sleep(1)
    said = [process.communicate()[0] for process in running]
    codes = [process.returncode for process in running]
    assert (min(codes[:2]), max(codes[:2]) in (0, 4), codes[2:]) == (0, True, [0] * 4), said
    waiting = workbench.sync(project).waiting
    assert (
        len(rater.tasks()) == len({task["data"]["photo"] for task in rater.tasks()}) == waiting + 1
    )
    assert len(Labels(project).log) == 71

    shared = [*project.folder.glob("exports/current/**/*"), *project.folder.glob("reports/*")]
    shared += [*server.project.folder.glob("logs/*"), project.folder / "workbench.db"]
    assert {"manifest.json", "report.html", "label-studio.log"} <= {path.name for path in shared}
    for content in [*said, *(path.read_bytes() for path in shared if path.is_file())]:
        assert server.token.encode() not in content
        assert server.password.encode() not in content


def test_an_unreadable_reference_photo_holds_nothing_up(project, server):
    project = configure(project, scale={"references": {"mild": "gone.jpg"}})
    workbench.pick(project, 1)
    synced = workbench.sync(project, server.url, server.token)
    assert (synced.pushed, "gone.jpg" in synced.notes[0]) == (1, True)
