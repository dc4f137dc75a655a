"""`X.dagman.out`, and the LogFile under it, which buffers lines while they cannot be written.

Pegasus follows a DAG by reading this file. The lines that have methods here are the ones that it
parses, so they keep HTCondor's form.
"""

import contextlib
import os
import time

from minicondor.dag.graph import When
from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.job_status import return_of_event
from minicondor.eventlog.reader import JobEvent
from minicondor.model.condor_version import version

MAX_BACKLOG = 64 << 20


class LogFile:
    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        self._file: int | None = None
        self._backlog = bytearray()

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    __del__ = close

    def add(self, text: str) -> None:
        """Never fails: a log is no reason to give up the run."""
        if len(self._backlog) < MAX_BACKLOG:
            self._backlog += text.encode(errors="surrogateescape")
        with contextlib.suppress(OSError):
            self.flush()

    def flush(self) -> None:
        if self._file is None:
            self._file = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        while self._backlog:
            del self._backlog[: os.write(self._file, self._backlog)]


_MAX_WARNINGS = 200


class DebugLog:
    def __init__(self, path: str) -> None:
        self.file = LogFile(path)
        self._warned: set[str] = set()

    def note(self, text: str) -> None:
        stamp = time.strftime("%m/%d/%y %H:%M:%S")
        self.file.add("".join(f"{stamp} {line}\n" for line in text.split("\n")))

    def warn(self, text: str) -> None:
        """Once, though every node may share the submit file that causes it."""
        if text not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(text)
            self.note(f"WARNING: {text}")

    def started(self, job: str) -> None:
        self.note(
            f"** condor_scheduniv_exec.{job} (CONDOR_DAGMAN) STARTING UP\n"
            f"** {version()}\n** PID = {os.getpid()}"
        )

    def exiting(self, job: str, code: int) -> None:
        program = f"condor_scheduniv_exec.{job} (condor_DAGMAN)"
        self.note(f"**** {program} pid {os.getpid()} EXITING WITH STATUS {code}")

    def parsing(self, file: str) -> None:
        self.note(f"Parsing {file} ...")

    def removed(self) -> None:
        self.note("Received SIGUSR1: the DAG is being removed")

    def submitting(self, node: str) -> None:
        self.note(f"Submitting HTCondor Node {node} job(s)...")

    def not_submitted(self, node: str, why: str) -> None:
        self.note(f"ERROR: submit attempt failed\nERROR: node {node}: {why}")

    def event(self, node: str, event: JobEvent) -> None:
        job = f"({event.cluster}.{event.proc}.0)"
        text = f"Event: ULOG_{event.type.name} for HTCondor Node {node} {job}"
        if event.type is JobEventType.JOB_HELD:
            text += f"\n  Hold reason: {event.get('HoldReason', '')}"
        elif event.type is JobEventType.JOB_TERMINATED:
            text += f"\nNode {node} job proc {job} {_outcome(return_of_event(event))}"
        self.note(text)

    def script_started(self, node: str, when: When, command: str) -> None:
        self.note(f"Running {when} script of Node {node}...\nCommand: {command}")

    def script_ended(self, node: str, when: When, cluster: int, code: int) -> None:
        if when is When.POST:
            job = f"({cluster}.0.0)"
            self.note(f"Event: ULOG_POST_SCRIPT_TERMINATED for HTCondor Node {node} {job}")
        outcome = f"failed with status {code}" if code else "completed successfully."
        self.note(f"{when} Script of node {node} {outcome}")


def _outcome(code: int) -> str:
    if code == 0:
        return "completed successfully."
    return f"failed with signal {-code}." if code < 0 else f"failed with status {code}."
