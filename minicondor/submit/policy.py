"""Rules for when a job runs, whose it is, and what happens when it ends."""

import re
import signal

from minicondor.classad import ClassAd
from minicondor.macros.arithmetic import to_integer
from minicondor.model.jobs import HoldCode, JobStatus
from minicondor.submit.job import Attributes, AttributeValue, Job
from minicondor.words import split_list

_MIN_LEASE = 20
_NOTIFICATIONS = {"never": 0, "always": 1, "complete": 2, "error": 3, "start": 4}
_CRON = {
    "cron_minute": "CronMinute",
    "cron_hour": "CronHour",
    "cron_day_of_month": "CronDayOfMonth",
    "cron_month": "CronMonth",
    "cron_day_of_week": "CronDayOfWeek",
}
_LIMIT = re.compile(r"[\w.]+(:(\d+\.?\d*|\.\d+))?")
_ACCOUNT = re.compile(r"[^\s\"']+")


def status(job: Job) -> Attributes:
    if not job.boolean("hold"):
        return {"JobStatus": int(JobStatus.IDLE)}
    return {
        "JobStatus": int(JobStatus.HELD),
        "HoldReason": "submitted on hold at user's request",
        "HoldReasonCode": int(HoldCode.SUBMITTED_ON_HOLD),
        "HoldReasonSubCode": 0,
    }


def retries(job: Job) -> Attributes:
    own = condition(job, "on_exit_remove")
    limit, success = job.integer("max_retries"), job.integer("success_exit_code")
    until = job.expression("retry_until")
    if limit is None and success is None and until is None:
        return {} if own is None else {"OnExitRemove": own}
    if limit is None:
        limit = job.config.integer("DEFAULT_JOB_MAX_RETRIES")
    attributes: Attributes = {"JobMaxRetries": limit, "OnExitHold": False}
    reasons = ["NumJobCompletions > JobMaxRetries", "ExitCode =?= 0"]
    if success is not None:
        attributes["JobSuccessExitCode"] = success
        reasons[1] = "ExitCode =?= JobSuccessExitCode"
    if text := job.text("retry_until"):
        if isinstance(until, str):
            raise job.error("retry_until", "retry_until is an exit code or a condition, not text")
        is_code = re.fullmatch(r"[-+]?\d+", text)
        reasons.append(f"ExitCode =?= {text}" if is_code else bracketed(job, "retry_until"))
    if own is not None:
        reasons.append(bracketed(job, "on_exit_remove"))
    return attributes | {"OnExitRemove": job.parsed("on_exit_remove", " || ".join(reasons))}


def accounting(job: Job) -> Attributes:
    group, user = _account(job, "accounting_group"), _account(job, "accounting_group_user")
    attributes: Attributes = {}
    if job.boolean("nice_user"):
        if group:
            job.warn("nice_user", "nice_user has no effect together with accounting_group")
        else:
            group = "nice-user"
            attributes = {"NiceUser": True}
            if not job.text("max_job_retirement_time"):
                attributes["MaxJobRetirementTime"] = 0
    if group:
        user = user or job.config.text("USERNAME")
        attributes["AcctGroup"] = group
    if user:
        attributes["AcctGroupUser"] = user
        attributes["AccountingGroup"] = f"{group}.{user}" if group else user
    return attributes


def _account(job: Job, command: str) -> str | None:
    name = job.unquoted(command)
    if name and not _ACCOUNT.fullmatch(name):
        raise job.error(command, f"{command} cannot have blanks or quotes in it")
    return name


def deferral(job: Job) -> Attributes:
    time, times = seconds(job, "deferral_time"), _crontab(job)
    window, preparation = seconds(job, "deferral_window"), seconds(job, "deferral_prep_time")
    if time is not None:
        if times:
            raise job.error("deferral_time", "give deferral_time or the cron commands, not both")
        times = {"DeferralTime": time}
    if not times:
        if window is not None or preparation is not None:
            command = "deferral_prep_time" if window is None else "deferral_window"
            job.warn(command, f"{command} has no effect without deferral_time")
        return {}
    return times | {
        "DeferralWindow": 0 if window is None else window,
        "DeferralPrepTime": 300 if preparation is None else preparation,
    }


def _crontab(job: Job) -> Attributes:
    given = {command: text for command in _CRON if (text := job.unquoted(command))}
    if not given:
        return {}
    from minicondor.model.crontab import BadCrontab, Crontab, parse_field

    attributes: Attributes = {_CRON[command]: text for command, text in given.items()}
    try:
        for command, text in given.items():
            parse_field(_CRON[command], text)
        Crontab.of(ClassAd(attributes)).next_time(0)
    except BadCrontab as error:
        raise job.error(command, str(error)) from None
    return attributes


def checkpoints(job: Job) -> Attributes:
    code = job.integer("checkpoint_exit_code")
    return {} if code is None else {"SuccessCheckpointExitCode": code, "WantFTOnCheckpoint": True}


def rank(job: Job) -> Attributes:
    own, added = job.expression("rank"), job.config.get("APPEND_RANK")
    if added is None:
        return {"Rank": 0.0 if own is None else own}
    job.config.expression("APPEND_RANK")  # a mistake there is not the job's
    return {
        "Rank": job.parsed("rank", added if own is None else f"({job.text('rank')}) + ({added})")
    }


def seconds(job: Job, command: str) -> AttributeValue | None:
    text = job.text(command)
    if text is None:
        return None
    if re.fullmatch(r"[\d.]+\s*[A-DF-Za-df-z]\w*|\d+(:\d+)+|\".*\"|-\d+", text):
        raise job.error(command, f"{command} is a number of seconds, such as 7200 or 2 * 3600")
    return job.parsed(command, text)


def lease(job: Job, command: str) -> AttributeValue | None:
    duration = seconds(job, command)
    if isinstance(duration, int) and 0 < duration < _MIN_LEASE:
        job.warn(command, f"a lease lasts at least {_MIN_LEASE} seconds, so this one does")
        return _MIN_LEASE
    return duration


def condition(job: Job, command: str) -> AttributeValue | None:
    """An expression. `yes` and `no` would otherwise be attributes that are never defined."""
    if (job.text(command) or "").lower() in ("yes", "no"):
        return job.boolean(command)
    value = job.expression(command)
    if isinstance(value, str):
        raise job.error(command, f"{command} is a condition; take away the quotes around it")
    return value


def bracketed(job: Job, command: str) -> str:
    """A condition's text, fit to be joined to others."""
    text = job.text(command) or ""
    if text.lower() in ("yes", "no"):
        return str(job.boolean(command)).lower()
    return f"({text}\n)" if "//" in text else f"({text})"  # a comment runs to the end of its line


def notification(job: Job, command: str) -> int | None:
    return job.choice(command, _NOTIFICATIONS)


def signal_name(job: Job, command: str) -> str | None:
    text = job.text(command)
    if text is None:
        return None
    name = text.upper()
    try:
        if name.isdecimal():
            return signal.Signals(to_integer(name) or 0).name
        if not name.startswith("SIG"):
            name = signal.Signals[f"SIG{name}"].name
            job.not_portable(command, f"write {name}")
        return signal.Signals[name].name
    except (KeyError, ValueError):
        raise job.error(command, f"{command} must be a signal, such as SIGTERM or 15") from None


def concurrency_limits(job: Job, command: str) -> str | None:
    limits = split_list((job.unquoted(command) or "").lower())
    for limit in limits:
        if not _LIMIT.fullmatch(limit):
            raise job.error(command, "a limit is written NAME or NAME:AMOUNT", limit)
    if limits and job.text("concurrency_limits_expr"):
        raise job.error(command, "give concurrency_limits or concurrency_limits_expr, not both")
    return ",".join(sorted(limits)) or None


def attribute_names(job: Job, command: str) -> str | None:
    return ",".join(split_list(job.unquoted(command) or "")) or None
