"""Running PRE, POST and HOLD scripts, so many at a time."""

import functools
import heapq
import math
import os
import signal
import tempfile
import time
from collections import Counter, deque
from dataclasses import dataclass
from typing import IO

from minicondor.dag.graph import Node, When
from minicondor.dag.journal import State
from minicondor.dag.run_state import RunState

from .debug_log import MAX_BACKLOG, DebugLog, LogFile
from .full_disk import SpaceWaiter
from .runtime import Runtime, ScriptProcess

CANNOT_RUN = 127
SHUTDOWN_WAIT = 2.0
"""A host's shutdown may reach a script before DAGMan, so an exit by signal is reported late."""
_SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL)
_SHUTDOWN_CODES = {code for number in _SHUTDOWN_SIGNALS for code in (-number, 128 + number)}


@dataclass(eq=False)
class _Started:
    node: Node
    process: ScriptProcess
    command: str
    output: IO[bytes] | None
    """What DEBUG asks for. It is kept apart until the end, as scripts may share their file."""
    report_at: float = math.inf


class Scripts:
    def __init__(
        self, run: RunState, dag_id: int, runtime: Runtime, debug_log: DebugLog, space: SpaceWaiter
    ) -> None:
        self._run = run
        self._dag_id = dag_id
        self._runtime = runtime
        self._debug_log = debug_log
        self._space = space
        self._waiting: dict[When, deque[Node]] = {when: deque() for when in When}
        self._running: dict[When, list[_Started]] = {when: [] for when in When}
        self._deferred: list[tuple[float, str, When]] = []

    @property
    def has_waiting(self) -> bool:
        return any(self._waiting.values()) or self.next_due() <= self._runtime.now()

    def is_running(self, when: When) -> bool:
        return bool(self._running[when])

    def start_due(self) -> None:
        run, settings = self._run, self._run.settings
        while run.scripts_due:
            node, when = run.scripts_due.popleft()
            if node.is_special:  # so that a halt, which FINAL ignores, leaves none behind others
                self._waiting[when].appendleft(node)
            else:
                self._waiting[when].append(node)
        while self._deferred and self._deferred[0][0] <= self._runtime.now():
            _, name, when = heapq.heappop(self._deferred)
            self._waiting[when].append(run.dag.nodes[name])
        limits = settings.max_pre, settings.max_post, settings.max_hold
        for (when, waiting), limit in zip(self._waiting.items(), limits, strict=True):
            while waiting and not 0 < limit <= len(self._running[when]):
                if run.is_stopped(waiting[0]):
                    waiting.popleft()
                elif run.may_start(waiting[0], when):
                    self._start(waiting.popleft(), when)
                else:
                    break

    def next_due(self) -> float:
        reports = (each.report_at for running in self._running.values() for each in running)
        return min([self._deferred[0][0] if self._deferred else math.inf, *reports])

    def reap(self) -> None:
        for when, running in self._running.items():
            for started in list(running):
                if (code := started.process.poll()) is None:
                    continue
                if code in _SHUTDOWN_CODES:
                    now = self._runtime.now()
                    started.report_at = min(started.report_at, now + SHUTDOWN_WAIT)
                    if now < started.report_at:
                        continue
                running.remove(started)
                self._write_debug_file(started, when, code)
                self._ended(started.node, when, code)

    def kill_stopped(self) -> None:
        for when, running in self._running.items():
            for started in [each for each in running if self._run.is_stopped(each.node)]:
                started.process.kill()
                running.remove(started)
                self._write_debug_file(started, when, -signal.SIGKILL)

    def _start(self, node: Node, when: When) -> None:
        script, macros = node.scripts[when], self._macros(node, when)
        program, *words = script.words
        words = [str(macros.get(word.upper(), word)) for word in words]
        command, path = " ".join([program, *words]), os.path.join(node.folder, program)
        self._debug_log.script_started(node.name, when, command)
        try:
            output: IO[bytes] | None = None
            stdout, stderr = 1, 2  # DAGMan's own output and error files
            if script.debug_file:
                file = os.path.abspath(os.path.join(node.folder, script.debug_file))
                output = self._space.retry(file, functools.partial(_temporary_beside, file))
                stdout = stdout if script.debug_streams == "STDERR" else output.fileno()
                stderr = stderr if script.debug_streams == "STDOUT" else output.fileno()
            words.insert(0, os.path.abspath(path))
            process = self._runtime.start_script(words, node.folder, stdout, stderr)
        except OSError as error:
            problem = f"{error.filename}: {error.strerror}"
            self._debug_log.note(f"ERROR: the {when} script of {node.name} cannot start: {problem}")
            self._report(node, when, CANNOT_RUN)
        else:
            self._running[when].append(_Started(node, process, command, output))

    def _write_debug_file(self, started: _Started, when: When, code: int) -> None:
        if not started.output:
            return
        node = started.node
        with started.output as output:
            output.seek(0)
            said = output.read(MAX_BACKLOG).decode(errors="surrogateescape")
        ending = f"Signal={-code}" if code < 0 else f"Status={code}"
        banner = f"*** Node={node.name} Type={when} {ending} Completion={int(time.time())}"
        file = LogFile(os.path.join(node.folder, node.scripts[when].debug_file))
        file.add(f"{banner} Cmd='{started.command}'\n{said}".removesuffix("\n") + "\n")
        try:
            self._space.retry(file.path, file.flush)
        except OSError as error:
            self._debug_log.warn(f"cannot write {file.path}: {error.strerror}")
        file.close()

    def _ended(self, node: Node, when: When, code: int) -> None:
        script = node.scripts[when]
        if self._run.is_stopped(node):
            return
        if code == script.defer_status:
            self._debug_log.note(f"The {when} script of {node.name} asks to run again later")
            due = self._runtime.now() + script.defer_seconds
            heapq.heappush(self._deferred, (due, node.name, when))
        else:
            self._report(node, when, code)

    def _report(self, node: Node, when: When, code: int) -> None:
        self._debug_log.script_ended(node.name, when, self._run.records[node.name].cluster, code)
        self._run.script_ended(node, when, code)

    def _macros(self, node: Node, when: When) -> dict[str, object]:
        """Each stands for a whole argument, never for a part of one."""
        run, record = self._run, self._run.records[node.name]
        macros: dict[str, object] = {
            "$JOB": node.name,
            "$NODE": node.name,
            "$RETRY": record.retry,
            "$MAX_RETRIES": node.retries,
            "$DAGID": self._dag_id,
            "$DAG_STATUS": int(run.status),
            "$NODE_COUNT": run.counts.total(),
            "$QUEUED_COUNT": run.counts[State.SUBMITTED],
            "$DONE_COUNT": run.counts[State.DONE],
            "$FAILED_COUNT": run.counts[State.ERROR],
            "$FUTILE_COUNT": run.counts[State.FUTILE],
        }
        if when is not When.PRE:
            macros["$CLUSTERID"] = record.cluster
            macros["$JOBID"] = f"{record.cluster}.{record.jobs - 1}"
            macros["$JOB_COUNT"] = record.jobs
        if when is When.POST:
            codes = sorted(Counter(code for code in record.returns if code is not None).items())
            macros |= {
                "$RETURN": record.job_return,
                "$PRE_SCRIPT_RETURN": record.pre_return,
                "$SUCCESS": record.job_return == 0,
                "$EXIT_CODES": ",".join(str(code) for code, _ in codes),
                "$EXIT_CODE_COUNTS": ",".join(f"{code}:{count}" for code, count in codes),
                "$EXIT_CODE_LIST": ",".join("" if c is None else str(c) for c in record.returns),
                "$JOB_ABORT_COUNT": record.returns.count(None),
            }
        return macros


def _temporary_beside(path: str) -> IO[bytes]:
    return tempfile.TemporaryFile(dir=os.path.dirname(path))
