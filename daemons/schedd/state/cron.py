"""Jobs with `cron_*` commands get a new `DeferralTime` each time that they become idle."""

from minicondor.model.crontab import FIELDS, Crontab

from .records import Job

MIN_NOTICE = 5
"""Seconds. A start that is due sooner could be missed while the job is still being matched."""


def has_crontab(job: Job) -> bool:
    return "DeferralWindow" in job.ad and any(name in job.ad for name in FIELDS)


def schedule(job: Job, now: float) -> bool:
    """True if the job's ad has changed. Raises BadCrontab."""
    if not has_crontab(job) or job.ad.integer("DeferralTime") is not None:
        return False
    job.ad["DeferralTime"] = Crontab.of(job.ad).next_time(now + MIN_NOTICE)
    return True


def forget_schedule(job: Job) -> None:
    if has_crontab(job):
        job.unset("DeferralTime")
