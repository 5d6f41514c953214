"""Runs passes on a schedule. `up` starts it as a process of its own, so Ctrl-C is immediate."""

import logging
import os
import subprocess
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from apscheduler.schedulers.blocking import BlockingScheduler
from apscheduler.triggers.cron import CronTrigger

from workbench.commands.passes import run
from workbench.store.project import Project
from workbench.support.errors import Busy, WorkbenchError
from workbench.support.progress import say

WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]


def cron_trigger(expression: str) -> CronTrigger:
    try:
        *fields, weekdays = expression.split()
        return CronTrigger.from_crontab(" ".join([*fields, _named_weekdays(weekdays)]))
    except (ValueError, IndexError) as error:
        raise WorkbenchError(
            f'jobs.heavy must be a cron expression such as "0 2 * * *"; got {expression!r}: {error}'
        ) from None


def _named_weekdays(field: str) -> str:
    """Cron counts from Sunday and APScheduler 3 from Monday; names mean the same to both."""
    names = []
    for part in field.split(","):
        span, _, step = part.replace("*", "0-6").partition("/")
        if not span[:1].isdigit():
            names.append(part)
            continue
        first, _, last = span.partition("-")
        days = range(int(first), int(last or first) + 1, int(step or 1))
        names += [[*WEEKDAYS, "sun"][day] for day in days]
    return ",".join(names)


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
        with subprocess.Popen(command, env=variables) as process:
            os.setpriority(os.PRIO_PROCESS, process.pid, 10)

    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # Skipped overlaps are by design.
    scheduler = BlockingScheduler(job_defaults={"coalesce": True, "misfire_grace_time": None})
    scheduler.add_job(quick, "interval", seconds=jobs.poll_seconds, next_run_time=datetime.now())
    if jobs.heavy:
        scheduler.add_job(heavy, cron_trigger(jobs.heavy))
    scheduler.start()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        serve(Path(sys.argv[1]))
