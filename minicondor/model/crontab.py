"""The `cron_*` commands: the minutes at which a job may start, in the schedd's local time."""

import datetime
import re
from typing import TYPE_CHECKING, NamedTuple

from minicondor.errors import MinicondorError

if TYPE_CHECKING:
    from minicondor.classad import ClassAd

FIELDS = {
    "CronMinute": range(60),
    "CronHour": range(24),
    "CronDayOfMonth": range(1, 32),
    "CronMonth": range(1, 13),
    "CronDayOfWeek": range(8),  # 0 and 7 are both Sunday
}
_PART = re.compile(r"(?:\*|(\d{1,4})(?:-(\d{1,4}))?)(?:/(\d{1,4}))?", re.ASCII)
_MAX_DAYS = 8 * 366
"""The longest wait for a 29 February."""


class BadCrontab(MinicondorError):
    pass


def parse_field(attribute: str, text: str) -> frozenset[int]:
    allowed, values = FIELDS[attribute], set[int]()
    for part in "".join(text.split()).split(","):
        if not (match := _PART.fullmatch(part)) or int(match[3] or 1) == 0:
            raise BadCrontab(f"{text!r} is not a list such as 5, 0-20/5 or *")
        first = int(match[1] or allowed[0])
        last = int(match[2] or (allowed[-1] if match[3] or not match[1] else first))
        if not allowed[0] <= first <= last <= allowed[-1]:
            raise BadCrontab(f"{part} is not a rising range within {allowed[0]}-{allowed[-1]}")
        values.update(range(first, last + 1, int(match[3] or 1)))
    return frozenset(values)


class Crontab(NamedTuple):
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]

    @classmethod
    def of(cls, job: "ClassAd") -> "Crontab":
        return cls(*(parse_field(name, str(job.get(name, "*"))) for name in FIELDS))

    def next_time(self, after: float) -> int:
        day = datetime.date.fromtimestamp(after)
        times = [datetime.time(h, m) for h in sorted(self.hours) for m in sorted(self.minutes)]
        for _ in range(_MAX_DAYS):
            for time in times if self._runs_on(day) else ():
                if (start := datetime.datetime.combine(day, time).timestamp()) > after:
                    return int(start)
            day += datetime.timedelta(days=1)
        raise BadCrontab("none of these months has such a day")

    def _runs_on(self, day: datetime.date) -> bool:
        """If both kinds of day are narrowed, either will do."""
        weekdays = {number % 7 for number in self.weekdays}
        matches = day.day in self.days, day.isoweekday() % 7 in weekdays
        both_narrowed = len(self.days) < 31 and len(weekdays) < 7
        return day.month in self.months and (any if both_narrowed else all)(matches)
