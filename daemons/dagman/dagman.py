"""DAGMan's whole life: find out where the run stands, drive it to its end, and report."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterable, Iterator

from minicondor.classad import ClassAd, Value
from minicondor.dag.files import DagFiles
from minicondor.dag.graph import When
from minicondor.dag.journal import Ended, Entry, Journal, Status, read_journal
from minicondor.dag.options import Options
from minicondor.dag.parser import read_dag
from minicondor.dag.rescue import write_rescue
from minicondor.dag.run_state import RunState
from minicondor.dag.settings import configure
from minicondor.errors import MinicondorError
from minicondor.eventlog.writer import append
from minicondor.model.jobs import id_of

from .debug_log import DebugLog
from .full_disk import SpaceWaiter
from .jobs import Jobs
from .node_ads import NodeAdBuilder
from .recovery import starting_state
from .reports import Reports
from .schedd_client import ScheddClient
from .scripts import Scripts
from .wakeup import Waker

EXIT_WHEN_REMOVED = 2


def main(arguments: list[str]) -> int:
    """A signal, other than the one that removal sends, simply kills it: it can always resume."""
    waker = Waker()
    options = Options.from_words(arguments)
    files = DagFiles.of(options)
    debug_log = DebugLog(files.out)
    space = None
    try:
        schedd = ScheddClient(debug_log)
        dagman_ad = schedd.own_ad()
        debug_log.note(f"DAGMan starts as job {id_of(dagman_ad)}, pid {os.getpid()}")
        space = SpaceWaiter(
            lambda why: _report_wait(why, schedd, dagman_ad, debug_log), lambda: waker.ever_removed
        )
        if dagman_ad.text("DAG_WaitReason"):  # left by a DAGMan that was killed while it waited
            _report_wait("", schedd, dagman_ad, debug_log)
        space.retry(files.out, debug_log.file.flush)
        with _locked(files.lock, space):
            code = _ended_already(files, dagman_ad)
            if code is None:
                code = Dagman(options, schedd, dagman_ad, debug_log, waker, space).run()
    except (MinicondorError, OSError) as error:
        debug_log.note(f"ERROR: {error}")
        code = 1
    debug_log.note(f"**** DAGMan pid {os.getpid()} EXITING WITH STATUS {code}")
    try:
        if space:
            space.retry(files.out, debug_log.file.flush)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.write(2, os.fsencode(f"cannot write {files.out}: {error.strerror}\n"))
    return code


class Dagman:
    def __init__(
        self,
        options: Options,
        schedd: ScheddClient,
        dagman_ad: ClassAd,
        debug_log: DebugLog,
        waker: Waker,
        space: SpaceWaiter,
    ) -> None:
        self._files = files = DagFiles.of(options)
        self._debug_log = debug_log
        self._waker = waker
        self._space = space
        dag = read_dag(options, debug_log.warn)
        config, settings = configure(dag, options, debug_log.warn)
        job = dagman_ad.text("GlobalJobId", "")
        start = space.retry(
            files.nodes_log, lambda: starting_state(dag, options, settings, job, debug_log)
        )
        self._rescue = files.rescue(start.began.rescue)
        self._run = run = RunState(dag, settings, start.records, start.stopped)
        entries: list[Entry] = [
            start.began,
            *filter(None, [start.stopped]),
            *run.records.values(),
        ]
        self._journal = space.retry(files.journal, lambda: Journal(files.journal, entries))
        space.retry(files.nodes_log, lambda: append(files.nodes_log, [], sync=False))
        ad_builder = NodeAdBuilder(run, options, config, settings, dagman_ad, debug_log, space)
        self._scripts = Scripts(run, settings, dagman_ad.integer("ClusterId", 0), debug_log, space)
        self._jobs = Jobs(run, settings, files.nodes_log, schedd, ad_builder, debug_log)
        self._reports = Reports(
            run, self._jobs.node_jobs, options, schedd, dagman_ad, debug_log, space
        )
        self._jobs.on_event = self._reports.event
        self._inherited = start.inherited
        self._handled_stop: object = None

    def run(self) -> int:
        run, jobs, scripts = self._run, self._jobs, self._scripts
        self._waker.watch(self._files.nodes_log)
        jobs.recover(self._inherited)
        while True:
            jobs.read_log()
            scripts.reap()
            self._save()
            if self._waker.take_removal():
                self._debug_log.note("The DAG is being removed")
                run.stop(Status.REMOVED, EXIT_WHEN_REMOVED)
            self._handle_stop()
            busy = jobs.submit_some(before_commit=lambda: self._save(sync=True))
            self._save()
            scripts.start_due()
            if run.stopped is not self._handled_stop or run.changes:
                continue
            if (code := run.exit_code) is not None:
                return self._end(code)
            deadlines = self._reports.update(), scripts.next_due(), jobs.check_queue_if_due()
            if not (busy or run.changes):
                self._waker.wait(min(deadlines) - time.monotonic())

    def _handle_stop(self) -> None:
        if self._run.stopped is not self._handled_stop:
            self._handled_stop = self._run.stopped
            self._save(sync=True)
            self._write_any_rescue()  # now, in case what follows takes too long for the schedd
            self._scripts.kill_halted()
            self._jobs.remove_halted()

    def _save(self, *, sync: bool = False) -> None:
        changes, self._run.changes = self._run.changes, []
        if changes:
            self._record(changes, sync=sync)
            self._reports.changed(changes)

    def _record(self, entries: Iterable[Entry], *, sync: bool) -> None:
        self._journal.add(entries)
        self._space.retry(self._files.journal, lambda: self._journal.flush(sync=sync))

    def _write_any_rescue(self) -> None:
        if self._run.status is not Status.OK:
            dag, records = self._run.dag, self._run.records.values()
            self._space.retry(self._rescue, lambda: write_rescue(self._rescue, dag, records))

    def _end(self, code: int) -> int:
        self._scripts.wait_for(When.HOLD)
        self._write_any_rescue()
        self._reports.finish(code)
        if self._run.status is not Status.OK:
            self._debug_log.note(f"Wrote {self._rescue}; submit the DAG again to run what is left")
        self._record([Ended(code)], sync=True)
        return code


def _report_wait(
    reason: str, schedd: ScheddClient, dagman_ad: ClassAd, debug_log: DebugLog
) -> None:
    """In the job's ad too, since the log is probably on the same disk."""
    debug_log.note(f"WARNING: {reason}" if reason else "No longer waiting for space")
    with contextlib.suppress(MinicondorError):
        changes = ClassAd({"DAG_WaitReason": reason or Value.Undefined})
        schedd.edit(dagman_ad.integer("ClusterId", 0), changes)


@contextlib.contextmanager
def _locked(path: str, space: SpaceWaiter) -> Iterator[None]:
    lock = space.retry(path, lambda: os.open(path, os.O_WRONLY | os.O_CREAT, 0o644))
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise MinicondorError(f"another DAGMan is running this DAG, and holds {path}") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # an unlocked file stops no later run
            os.unlink(path)
        os.close(lock)


def _ended_already(files: DagFiles, dagman_ad: ClassAd) -> int | None:
    """The exit code of this same job, if it was killed with nothing left to do but exit."""
    past = read_journal(files.journal)
    if past and past.ended and past.began.job == dagman_ad.text("GlobalJobId"):
        return past.ended.exit_code
    return None
