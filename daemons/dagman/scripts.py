"""Running PRE, POST and HOLD scripts, so many at a time."""

import contextlib
import heapq
import math
import os
import signal
import subprocess
import time
from collections import Counter, deque
from collections.abc import Iterator

from minicondor.dag.graph import Node, Script, When
from minicondor.dag.journal import State
from minicondor.dag.run_state import RunState
from minicondor.dag.settings import Settings

from .debug_log import DebugLog
from .full_disk import SpaceWaiter

CANNOT_RUN = 127
SHUTDOWN_WAIT = 2.0
"""A host's shutdown may reach a script before DAGMan, so an exit by signal is reported late."""
_SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL)
_SHUTDOWN_CODES = {code for number in _SHUTDOWN_SIGNALS for code in (-number, 128 + number)}


class Scripts:
    def __init__(
        self,
        run: RunState,
        settings: Settings,
        dag_id: int,
        debug_log: DebugLog,
        space: SpaceWaiter,
    ) -> None:
        self._run = run
        self._dag_id = dag_id
        self._debug_log = debug_log
        self._space = space
        self._limits = {
            When.PRE: settings.max_pre,
            When.POST: settings.max_post,
            When.HOLD: settings.max_hold,
        }
        self._waiting: dict[When, deque[Node]] = {when: deque() for when in When}
        self._running: dict[When, dict[subprocess.Popen[bytes], Node]] = {when: {} for when in When}
        self._deferred: list[tuple[float, str, When]] = []
        self._report_at: dict[subprocess.Popen[bytes], float] = {}

    def start_due(self) -> None:
        run = self._run
        while run.scripts_due:
            node, when = run.scripts_due.popleft()
            self._waiting[when].append(node)
        while self._deferred and self._deferred[0][0] <= time.monotonic():
            _, name, when = heapq.heappop(self._deferred)
            self._waiting[when].append(run.dag.nodes[name])
        for when, waiting in self._waiting.items():
            while waiting and not 0 < self._limits[when] <= len(self._running[when]):
                if not run.is_halted(node := waiting.popleft()):
                    self._start(node, when)

    def next_due(self) -> float:
        return min(
            [self._deferred[0][0] if self._deferred else math.inf, *self._report_at.values()]
        )

    def reap(self) -> None:
        for when, running in self._running.items():
            for process in [each for each in running if each.poll() is not None]:
                if process.returncode in _SHUTDOWN_CODES:
                    now = time.monotonic()
                    if now < self._report_at.setdefault(process, now + SHUTDOWN_WAIT):
                        continue
                    del self._report_at[process]
                self._ended(running.pop(process), when, process.returncode)

    def kill_halted(self) -> None:
        for running in self._running.values():
            for process in [p for p, node in running.items() if self._run.is_halted(node)]:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                del running[process]
                self._report_at.pop(process, None)

    def wait_for(self, when: When) -> None:
        for process in self._running[when]:
            process.wait()

    def _start(self, node: Node, when: When) -> None:
        script, macros = node.scripts[when], self._macros(node, when)
        program, *words = script.words
        words = [str(macros.get(word.upper(), word)) for word in words]
        self._debug_log.note(
            f"Node {node.name} runs its {when} script: {' '.join([program, *words])}"
        )
        try:
            with _streams(script, node.folder, self._space) as (stdout, stderr):
                process = subprocess.Popen(
                    [os.path.abspath(os.path.join(node.folder, program)), *words],
                    cwd=node.folder or None,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    process_group=0,
                )
        except OSError as error:
            problem = f"{error.filename}: {error.strerror}"
            self._debug_log.note(f"ERROR: the {when} script of {node.name} cannot start: {problem}")
            self._run.script_ended(node, when, CANNOT_RUN)
        else:
            self._running[when][process] = node

    def _ended(self, node: Node, when: When, code: int) -> None:
        script = node.scripts[when]
        if self._run.is_halted(node):
            return
        if code == script.defer_status:
            self._debug_log.note(f"The {when} script of {node.name} asks to run again later")
            due = time.monotonic() + script.defer_seconds
            heapq.heappush(self._deferred, (due, node.name, when))
        else:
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
            "$NODE_COUNT": len(run.records),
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
                "$JOB_ABORT_COUNT": record.returns.count(None),
            }
        return macros


@contextlib.contextmanager
def _streams(script: Script, folder: str, space: SpaceWaiter) -> Iterator[tuple[int, int]]:
    """What DEBUG does not ask for goes to DAGMan's own output and error files."""
    if not script.debug_file:
        yield 1, 2
        return
    path = os.path.join(folder, script.debug_file)
    with space.retry(path, lambda: open(path, "ab")) as file:
        kept = file.fileno()
        yield {"STDOUT": (kept, 2), "STDERR": (1, kept), "ALL": (kept, kept)}[script.debug_streams]
