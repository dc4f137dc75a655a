"""Sending mail. An email is committed with its event, and sent from the database."""

import contextlib
import os
from pathlib import Path
from typing import NoReturn

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.eventlog import events
from minicondor.model.jobs import JobId
from minicondor.security.private_files import write_private
from minicondor.wire.codec import from_json, to_json

from ...host.interface import Host
from ...host.process_families import CannotStart, ProcessFamily, ProcessSpec
from ...service.database import Database
from ...tasks import Notifier, background_tasks, backoff
from .mail import ALWAYS, COMPLETE, ERROR, START, Email, email_for, mailer

MAILER_TIMEOUT = 60.0
DELIVERY_TIMEOUT = 3600.0
"""For the processes that a mailer leaves behind to deliver in the background."""
MAX_DELIVERIES = 16
GIVE_UP_AFTER = 5 * 86400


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
