"""Runs passes on a schedule. `up` starts it as a process of its own, so Ctrl-C is immediate."""

import logging
import os
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import psutil
from apscheduler.schedulers.blocking import BlockingScheduler

from workbench.commands.cron import cron_trigger
from workbench.commands.passes import run
from workbench.store.project import Project
from workbench.support.errors import Busy, WorkbenchError
from workbench.support.progress import say

LOW_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 19)
"""Windows has classes where other systems have a niceness."""


def serve(folder: Path) -> None:
    jobs, said = Project(folder).settings.jobs, [""]

    def quick() -> None:
        try:
            this = run(Project(folder), patient=True)
            news = " ".join([*this.done, *this.failed])
        except Busy:
            return
        except WorkbenchError as error:
            news = str(error)
        if news and news != said[0]:
            say(f"{datetime.now():%H:%M:%S} {news}")
        said[0] = news

    def heavy() -> None:
        command = [sys.executable, "-m", "workbench", "-C", str(folder), "run", "--heavy"]
        # The project knows its server already, and the variables could name another.
        variables = {k: v for k, v in os.environ.items() if not k.startswith("LABEL_STUDIO_")}
        with psutil.Popen(command, env=variables) as process:
            process.nice(LOW_PRIORITY)

    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # Skipped overlaps are by design.
    scheduler = BlockingScheduler(job_defaults={"coalesce": True, "misfire_grace_time": None})
    scheduler.add_job(quick, "interval", seconds=jobs.poll_seconds, next_run_time=datetime.now())
    if jobs.heavy:
        scheduler.add_job(heavy, cron_trigger(jobs.heavy))
    scheduler.start()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        serve(Path(sys.argv[1]))
