"""The invariants, under any order of events and under kills."""

import random
import shutil
import subprocess
import time

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import workbench
from tests.helpers import COMMAND, Rater
from workbench.demo.leaves import CLASSES
from workbench.labels.answers import Labels
from workbench.photos.catalogue import all_photos
from workbench.training.evaluation import scored_photos


def test_any_order_of_picks_answers_edits_deletions_and_syncs(project, server, tmp_path_factory):
    class Season(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            folder = tmp_path_factory.mktemp("season")
            self.project = workbench.Project(shutil.copytree(project.folder, folder / "project"))
            self.project.remember("name", folder.name)
            self.offered = [photo.id for photo in workbench.pick(self.project, 3).photos]
            self.rater = Rater(server, workbench.sync(self.project, server.url, server.token).page)
            self.expected, self.log = {}, []

        def task(self, number):
            tasks = self.rater.tasks()
            return tasks[number % len(tasks)]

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
            training = {photo.group_id for photo in all_photos(self.project) if not photo.audit}
            assert not training & {photo.group_id for photo in scored_photos(self.project, labels)}

    run_state_machine_as_test(Season, settings=settings(max_examples=4, stateful_step_count=20))


def test_killed_commands_finish_when_they_are_run_again(project, server, drawn):
    rng = random.Random(0)

    def kill_then_finish(*words):
        command = [*COMMAND, "-C", project.folder, *words]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            time.sleep(rng.uniform(0.5, 2.5))
            process.kill()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    workbench.pick(project, 45)
    kill_then_finish("sync", "--url", server.url, "--token", server.token)
    assert len(Rater(server, workbench.sync(project).page).tasks()) == 45
    kill_then_finish("labels", "import", drawn.labels)
    kill_then_finish("train")
    assert (len(Labels(project).log), len(workbench.versions(project))) == (200, 1)
