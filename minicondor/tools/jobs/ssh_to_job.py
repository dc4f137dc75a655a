"""mc_ssh_to_job: a terminal, or one command, inside a running job."""

import contextlib
import os
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import nullcontext

from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import Connection, Exchange
from minicondor.htcondor.schedd import JobAction, Schedd
from minicondor.htcondor.selection import is_id, one_job
from minicondor.model.jobs import ENDED_STATUSES, JobId, JobStatus
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.wire.job_access import (
    Admitted,
    Printed,
    Resized,
    Shell,
    TerminalSize,
    Typed,
    VisitJob,
)
from minicondor.wire.message import Cause, Done, Refused
from minicondor.wire.queue import QueryJobs, Selection
from minicondor.wire.runs import Exited

COMMAND = Command(
    "mc_ssh_to_job",
    usage="[FLAG ...] CLUSTER[.PROC] [COMMAND ...]",
    summary="Run a shell, or COMMAND, inside a running job: its folder, environment and limits.",
    flags=[
        Flag("au|to-retry", "wait for a job that is not running yet"),
        Flag("remove-on-interrupt", "remove the job if this tool is interrupted"),
        Flag("t|ty", "give COMMAND a terminal too"),
        *SCHEDD_FLAGS,
    ],
    unsupported="debug ssh keygen-options shells X",
    epilogue="As with ssh, the words of COMMAND are joined by blanks and read by a shell, and the "
    "exit status is the command's.",
)


@COMMAND.main
def _main(args: Arguments) -> int:
    if not (args.words and is_id(args.words[0])):
        raise UsageError("name a job, such as 12.0")
    word, *words = args.words
    job = one_job(word)
    schedd, command = chosen_schedd(args), os.fsencode(" ".join(words)) if words else None
    terminal = "tty" in args or (not words and os.isatty(0))
    with remove_on_interrupt(schedd, job) if "remove-on-interrupt" in args else nullcontext():
        return enter_job(schedd, job, command, terminal=terminal, auto_retry="auto-retry" in args)


def main(argv: list[str] | None = None, /) -> int:
    """Whatever follows the job is the command's, flags included."""
    words = sys.argv[1:] if argv is None else argv
    place = next((at for at, word in enumerate(words) if is_id(word) or word == "--"), len(words))
    rest = [word for at, word in enumerate(words[place:]) if at > 1 or word != "--"]
    return _main([*words[:place], "--", *rest])


_CHUNK_SIZE = 1 << 16
_MAX_RETRY_INTERVAL = 1.0


def enter_job(
    schedd: Schedd, job: JobId, command: bytes | None, *, terminal: bool, auto_retry: bool
) -> int:
    """Connect our standard streams to a command in the job, and return its exit status."""
    admitted, interval = False, 0.02

    def run_shell(connection: Connection) -> int:
        nonlocal admitted
        connection.stream.settimeout(None)  # its inputs may take long, and a shell may be idle
        exchange = connection.open(VisitJob(job))
        exchange.send(Shell(command, _size() if terminal else None, os.environ.get("TERM", "")))
        slot, admitted = exchange.receive(Admitted).slot, True
        if command is None and terminal:
            print(f"You are in job {job} on {slot}, until you exit or it ends.", flush=True)
        with _raw_input(terminal), _window_changes() as resized:
            exited = _relay(connection, exchange, resized)
        exchange.reply()
        return exited.shell_status

    while True:
        try:
            return schedd.peer.with_connection(run_shell, repeatable=False)
        except Refused as refusal:
            if admitted or not auto_retry or refusal.cause is not Cause.UNAVAILABLE:
                raise
        _check_can_run(schedd, job)
        time.sleep(interval := min(1.5 * interval, _MAX_RETRY_INTERVAL))


@contextlib.contextmanager
def remove_on_interrupt(schedd: Schedd, job: JobId) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        schedd.act(JobAction.Remove, [str(job)], "its user was interrupted")
        raise


def _check_can_run(schedd: Schedd, job: JobId) -> None:
    ads = schedd.peer.ads(QueryJobs(Selection([job]), ["JobStatus", "HoldReason"]))[0]
    status = ads[0]["JobStatus"] if ads else JobStatus.COMPLETED
    if status == JobStatus.HELD:
        raise MinicondorError(f"job {job} is held: {ads[0].text('HoldReason')}")
    if status in ENDED_STATUSES:
        raise MinicondorError(f"job {job} has ended")


def _relay(connection: Connection, exchange: Exchange[Done], resized: int) -> Exited:
    inputs = [0, resized]
    while True:
        while exchange.can_receive():
            message = exchange.receive(Printed, Exited)
            if isinstance(message, Exited):
                return message
            assert isinstance(message, Printed)
            stream = (sys.stderr if message.errors else sys.stdout).buffer
            stream.write(message.data)
            stream.flush()
        # While the command is not reading, neither do we; but its output must keep flowing.
        watched = [connection.stream.fileno(), *(inputs if exchange.can_send() else ())]
        ready = select.select(watched, [], [])[0][0]
        if ready == 0:
            if not (keys := _read_input()):
                inputs.remove(0)
            exchange.send(Typed(keys))
        elif ready == resized:
            os.read(resized, _CHUNK_SIZE)
            exchange.send(Resized(_size()))
        else:
            connection.receive_bytes()


def _read_input() -> bytes:
    with contextlib.suppress(OSError):
        return os.read(0, _CHUNK_SIZE)
    return b""


def _size() -> TerminalSize:
    with contextlib.suppress(OSError):
        columns, rows = os.get_terminal_size(0)
        return TerminalSize(rows, columns)
    return TerminalSize(24, 80)


@contextlib.contextmanager
def _raw_input(wanted: bool) -> Iterator[None]:
    before = termios.tcgetattr(0) if wanted and os.isatty(0) else None
    if before:
        tty.setraw(0, termios.TCSADRAIN)
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        if before:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(0, termios.TCSADRAIN, before)


@contextlib.contextmanager
def _window_changes() -> Iterator[int]:
    """A descriptor that becomes readable when the terminal is resized."""
    reading, writing = os.pipe()
    before = signal.signal(signal.SIGWINCH, lambda *_: os.write(writing, b"!"))
    try:
        yield reading
    finally:
        signal.signal(signal.SIGWINCH, before)
        os.close(reading)
        os.close(writing)
