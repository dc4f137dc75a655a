"""`notification`: mail about a job. An email is committed with its event, and sent from there."""

import contextlib
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple, NoReturn

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.eventlog import events
from minicondor.model.jobs import HoldCode, JobId
from minicondor.security.private_files import write_private
from minicondor.wire.codec import from_json, to_json
from minicondor.words import split_list

from ...host.interface import Host
from ...host.process_families import CannotStart, ProcessFamily, ProcessSpec
from ...service.database import Database
from ...tasks import Notifier, background_tasks, backoff

ALWAYS, COMPLETE, ERROR, START = 1, 2, 3, 4
MAILER_TIMEOUT = 60.0
DELIVERY_TIMEOUT = 3600.0
"""For the processes that a mailer leaves behind to deliver in the background."""
MAX_DELIVERIES = 16
GIVE_UP_AFTER = 5 * 86400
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


class Outbox:
    """An email stays in the database until its mailer, and all that the mailer started, has ended.

    So a crash may send one twice, and never loses one.
    """

    def __init__(self, host: Host, config: Config, db: Database) -> None:
        self._host = host
        self._config = config
        self._db = db
        self._has_new_mail = True
        self._changed = Notifier()
        self._deliveries = trio.CapacityLimiter(MAX_DELIVERIES)

    def consider(self, id: JobId, job: ClassAd, event: events.Event) -> None:
        wants_mail = job.integer("JobNotification") in (ALWAYS, COMPLETE, ERROR, START)
        if wants_mail and (email := email_for(self._config, id, job, event)):
            self._db.write("INSERT INTO letters (letter) VALUES (?)", to_json(email))
            self._has_new_mail = True
            self._changed.notify()

    async def keep_sending(self) -> NoReturn:
        last = 0
        async with background_tasks() as tasks:
            while True:
                await self._changed.until(lambda: self._has_new_mail)
                self._has_new_mail = False
                await self._db.saved()
                new = "SELECT * FROM letters WHERE serial > ? ORDER BY serial"
                for last, stored in self._db.read(new, last).fetchall():  # noqa: B020
                    tasks.start_soon(self._deliver, last, from_json(stored, Email))

    async def _deliver(self, serial: int, email: Email) -> None:
        spool, log_info = self._config.path("SPOOL"), self._host.log.info
        deadline, pauses = trio.current_time() + GIVE_UP_AFTER, backoff(1.0, 3600.0)
        while failure := await self._send(email, spool / f"letter.{serial}"):
            if trio.current_time() > deadline and _keep_as_dead(email, spool / "dead.letter"):
                log_info(f"cannot mail {email.subject!r}: {failure}; it is in {spool}/dead.letter")
                break
            log_info(f"cannot mail {email.subject!r}: {failure}; it will be tried again")
            await trio.sleep(next(pauses) if mailer(self._config) else GIVE_UP_AFTER)
        self._db.write("DELETE FROM letters WHERE serial = ?", serial)

    async def _send(self, email: Email, draft: Path) -> str | None:
        """Why it failed, if it did."""
        host, config = self._host, self._config
        if not (program := mailer(config)):
            return "there is no mail program; set MAIL or SENDMAIL"
        text, arguments = email.body, ["-s", email.subject, *email.to]
        if config.get("SENDMAIL"):
            text, arguments = _with_headers(email, config.text("MAIL_FROM")), ["-t", "-i"]
        launch = ProcessSpec(
            program, arguments, dict(os.environ), "/", host.accounts.own, str(draft)
        )
        async with self._deliveries:
            try:
                write_private(draft, text.encode())
                family = await host.families.start(launch)
            except (OSError, CannotStart) as error:
                return str(error)
            finally:
                with contextlib.suppress(OSError):
                    draft.unlink()
            try:
                return await _wait_for_delivery(program, family)
            finally:
                with trio.move_on_after(MAILER_TIMEOUT, shield=True):
                    await family.close()


async def _wait_for_delivery(program: str, family: ProcessFamily) -> str | None:
    with trio.move_on_after(MAILER_TIMEOUT) as timeout:
        exited = await family.wait()
    if timeout.cancelled_caught:
        return f"{program} did not end within {MAILER_TIMEOUT:.0f} s"
    with trio.move_on_after(DELIVERY_TIMEOUT):
        pauses = backoff(0.05, 5.0)
        # A process that forks and ends during one look can hide its child, so look twice.
        while (await family.usage()).processes or (await family.usage()).processes:
            await trio.sleep(next(pauses))
    return f"{program} ended with status {exited.shell_status}" if exited.shell_status else None


def _with_headers(email: Email, sender: str) -> str:
    headers = {"From": sender, "To": ", ".join(email.to), "Subject": email.subject}
    headers["Content-Type"] = "text/plain; charset=utf-8"
    head = "".join(f"{name}: {value}\n" for name, value in headers.items() if value)
    return f"{head}\n{email.body}"


def _keep_as_dead(email: Email, path: Path) -> bool:
    try:
        with open(path, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(f"{_with_headers(email, '')}\n")
    except OSError:
        return False
    return True
