"""`notification`: which of a job's events are mailed, to whom, and in which words."""

import re
import shutil
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.eventlog import events
from minicondor.model.jobs import HoldCode, JobId
from minicondor.words import split_list

ALWAYS, COMPLETE, ERROR, START = 1, 2, 3, 4
_ADDRESS = re.compile(r"\w[\w.+=%'-]*(@[\w.-]+)?", re.ASCII)
_HOLDS_BY_USERS = (HoldCode.USER_REQUEST, HoldCode.SUBMITTED_ON_HOLD, HoldCode.SPOOLING_INPUT)


class Email(NamedTuple):
    to: list[str]
    subject: str
    body: str


def mailer(config: Config) -> str | None:
    return shutil.which(config.text("SENDMAIL") or config.text("MAIL"))


def why_no_mail(config: Config, job: ClassAd) -> str | None:
    """Why the mail that this job asks for will not come."""
    if wrong := [word for word in _addressees(job) if not _ADDRESS.fullmatch(word)]:
        return f"no mail will go to {wrong[0]!r}: notify_user takes addresses such as ada@lab.org"
    if not mailer(config):
        return "no mail will be sent: the schedd's host has no mail program (MAIL or SENDMAIL)"
    return None


def email_for(config: Config, id: JobId, job: ClassAd, event: events.Event) -> Email | None:
    if not (outcome := _outcome(job, event)):
        return None
    domain = config.text("EMAIL_DOMAIN")
    to = [word for word in _addressees(job) if _ADDRESS.fullmatch(word)]
    to = [word if "@" in word or not domain else f"{word}@{domain}" for word in to]
    batch = job.text("JobBatchName") or f"ID: {id.cluster}"
    arguments = job.text("Arguments") or job.text("Args", "")
    facts = {
        "Batch": batch,
        "Folder": job.text("Iwd", ""),
        "Command": f"{job.text('Cmd', '')} {arguments}",
        "Ran on": job.text("LastRemoteHost", ""),
        "Reason": job.text("HoldReason", "") if isinstance(event, events.Held) else "",
        "Submitted at": config.text("SCHEDD_NAME"),
    }
    wanted = split_list(job.text("EmailAttributes", ""))
    facts |= {name: repr(job.lookup(name)) for name in wanted if name in job}
    rows = (f"  {label + ':':14}{text}" for label, text in facts.items() if text)
    body = "".join(f"{_one_line(row)}\n" for row in (f"Job {id} {outcome}.", "", *rows))
    subject = _one_line(f"[minicondor] Job {id} ({batch}) {outcome}")
    return Email(to, subject[:200], body) if to else None


def _outcome(job: ClassAd, event: events.Event) -> str | None:
    when = job.integer("JobNotification", 0)
    if when == START:
        is_first = isinstance(event, events.Executing) and job.integer("NumJobStarts") == 1
        return "has started" if is_first else None
    if isinstance(event, events.Terminated):
        if job.boolean("ExitBySignal"):
            return f"was killed by signal {job.integer('ExitSignal')}"
        code = job.integer("ExitCode")
        if when != ERROR or code != job.integer("JobSuccessExitCode", 0):
            return f"exited with status {code}"
    elif isinstance(event, events.Held):
        if when != COMPLETE and job.integer("HoldReasonCode") not in _HOLDS_BY_USERS:
            return "was put on hold"
    elif when == ALWAYS and isinstance(event, events.Aborted):
        return "was removed"
    return None


def _addressees(job: ClassAd) -> list[str]:
    return split_list(job.text("NotifyUser") or job.text("Owner", ""))


def _one_line(text: str) -> str:
    """So that a user's text can start neither a header nor one of `mail`'s own commands."""
    return "".join(each if each.isprintable() else " " for each in text).rstrip()
