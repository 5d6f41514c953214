"""Cron expressions as APScheduler's triggers, with the meaning that crontab(5) gives them."""

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from workbench.support.errors import WorkbenchError

WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def cron_trigger(expression: str) -> BaseTrigger:
    text = expression.strip().lower()
    fields = NICKNAMES.get(text, text).split()
    try:
        if len(fields) != 5:
            raise ValueError("it needs a minute, an hour, a day, a month and a weekday")
        minute, hour, day, month, weekday = fields
        when = {"minute": minute, "hour": hour, "month": month}
        weekdays = _named_weekdays(weekday)
        if day.startswith("*") or weekday.startswith("*"):
            return CronTrigger(**when, day=day, day_of_week=weekdays)
        # Where both are given, cron runs on either.
        return OrTrigger([CronTrigger(**when, day=day), CronTrigger(**when, day_of_week=weekdays)])
    except ValueError as error:
        raise WorkbenchError(
            f'jobs.heavy must be a cron expression such as "0 2 * * *" or "@daily"; '
            f"got {expression!r}: {error}"
        ) from None


def _named_weekdays(field: str) -> str:
    """Cron counts from Sunday and APScheduler 3 from Monday; single names mean the same to both."""
    names = []
    for part in field.split(","):
        span, _, step = part.replace("*", "0-7").partition("/")
        first, _, last = span.partition("-")
        start, end = _weekday(first), _weekday(last or ("7" if step else first))
        if end < start:  # Such as fri-sun, or sat-mon.
            end += 7
        names += [WEEKDAYS[day % 7] for day in range(start, end + 1, int(step or 1))]
    return ",".join(names)


def _weekday(text: str) -> int:
    if text in WEEKDAYS:
        return WEEKDAYS.index(text)
    if not text.isdecimal() or int(text) > 7:
        raise ValueError(f"{text!r} is not a weekday, from 0 to 7 or from sun to sat")
    return int(text)
