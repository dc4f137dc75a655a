"""`notification`: mail about a job. A letter is committed with its event, and sent from there."""

import os
import re
import shutil
from typing import NamedTuple, NoReturn

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.eventlog import events
from minicondor.model.jobs import HoldCode, JobId
from minicondor.security.private_files import write_private
from minicondor.wire.codec import from_json, to_json
from minicondor.words import split_list

from ..core.database import Database
from ..core.families import CannotStart, Launch
from ..core.host import Host
from ..core.running import run_for
from ..core.tasks import Bell

ALWAYS, COMPLETE, ERROR = 1, 2, 3
PATIENCE = 60.0
_ADDRESS = re.compile(r"\w[\w.+=%'-]*(@[\w.-]+)?", re.ASCII)
_UNREMARKABLE_HOLDS = (HoldCode.USER_REQUEST, HoldCode.SUBMITTED_ON_HOLD, HoldCode.SPOOLING_INPUT)


class Letter(NamedTuple):
    to: list[str]
    subject: str
    body: str


def mailer(config: Config) -> str | None:
    return shutil.which(config.text("SENDMAIL") or config.text("MAIL"))


def trouble_with_mail(config: Config, job: ClassAd) -> str | None:
    """Why the mail that this job asks for will not come."""
    if wrong := [word for word in _addressees(job) if not _ADDRESS.fullmatch(word)]:
        return f"no mail will go to {wrong[0]!r}: notify_user takes addresses such as ada@lab.org"
    if not mailer(config):
        return "no mail will be sent: the schedd's host has no mail program (MAIL or SENDMAIL)"
    return None


def letter_about(config: Config, id: JobId, job: ClassAd, event: events.Event) -> Letter | None:
    if not (news := _news(job, event)):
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
    body = "".join(f"{_one_line(row)}\n" for row in (f"Job {id} {news}.", "", *rows))
    subject = _one_line(f"[minicondor] Job {id} ({batch}) {news}")
    return Letter(to, subject[:200], body) if to else None


def _news(job: ClassAd, event: events.Event) -> str | None:
    when = job.integer("JobNotification", 0)
    if isinstance(event, events.Terminated):
        if job.boolean("ExitBySignal"):
            return f"was killed by signal {job.integer('ExitSignal')}"
        code = job.integer("ExitCode")
        if when != ERROR or code != job.integer("JobSuccessExitCode", 0):
            return f"exited with status {code}"
    elif isinstance(event, events.Held):
        if when != COMPLETE and job.integer("HoldReasonCode") not in _UNREMARKABLE_HOLDS:
            return "was put on hold"
    elif when == ALWAYS and isinstance(event, events.Aborted):
        return "was removed"
    return None


def _addressees(job: ClassAd) -> list[str]:
    return split_list(job.text("NotifyUser") or job.text("Owner", ""))


def _one_line(text: str) -> str:
    """So that a user's text can start neither a header nor one of `mail`'s own commands."""
    return "".join(letter if letter.isprintable() else " " for letter in text).rstrip()


class Outbox:
    def __init__(self, host: Host, config: Config, db: Database) -> None:
        self._host = host
        self._config = config
        self._db = db
        self._has_news = True
        self._changed = Bell()

    def consider(self, id: JobId, job: ClassAd, event: events.Event) -> None:
        wants_mail = job.integer("JobNotification") in (ALWAYS, COMPLETE, ERROR)
        if wants_mail and (letter := letter_about(self._config, id, job, event)):
            self._db.write("INSERT INTO letters (letter) VALUES (?)", to_json(letter))
            self._has_news = True
            self._changed.ring()

    async def keep_sending(self) -> NoReturn:
        while True:
            await self._changed.until(lambda: self._has_news)
            self._has_news = False
            await self._db.saved()
            for serial, stored in self._db.read("SELECT * FROM letters ORDER BY 1").fetchall():
                letter = from_json(stored, Letter)
                if trouble := await self._send(letter):
                    self._host.log.note(f"cannot mail {letter.subject!r}: {trouble}")
                self._db.write("DELETE FROM letters WHERE serial = ?", serial)

    async def _send(self, letter: Letter) -> str | None:
        host, config = self._host, self._config
        if not (program := mailer(config)):
            return "there is no mail program; set MAIL or SENDMAIL"
        text, arguments = letter.body, ["-s", letter.subject, *letter.to]
        if config.get("SENDMAIL"):
            headers = {"From": config.text("MAIL_FROM"), "To": ", ".join(letter.to)}
            headers |= {"Subject": letter.subject, "Content-Type": "text/plain; charset=utf-8"}
            head = "".join(f"{name}: {value}\n" for name, value in headers.items() if value)
            text, arguments = f"{head}\n{text}", ["-t", "-i"]
        draft = config.path("SPOOL") / "letter"
        launch = Launch(program, arguments, dict(os.environ), "/", host.accounts.own, str(draft))
        try:
            write_private(draft, text.encode())
            exited = await run_for(host, launch, PATIENCE)
            draft.unlink()
        except (OSError, CannotStart) as error:
            return str(error)
        return None if exited and exited.code == 0 else f"{program} failed ({exited or 'it hung'})"
