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
    diary = DebugLog(files.out)
    space = None
    try:
        queue = ScheddClient(diary)
        own = queue.own_ad()
        diary.note(f"DAGMan starts as job {own['ClusterId']}.{own['ProcId']}, pid {os.getpid()}")
        space = SpaceWaiter(
            lambda why: _report_wait(why, queue, own, diary), lambda: waker.ever_removed
        )
        if own.text("DAG_WaitReason"):  # left by a DAGMan that was killed while it waited
            _report_wait("", queue, own, diary)
        space.retry(files.out, diary.file.flush)
        with _locked(files.lock, space):
            code = _ended_already(files, own)
            if code is None:
                code = Dagman(options, queue, own, diary, waker, space).run()
    except (MinicondorError, OSError) as error:
        diary.note(f"ERROR: {error}")
        code = 1
    diary.note(f"**** DAGMan pid {os.getpid()} EXITING WITH STATUS {code}")
    try:
        if space:
            space.retry(files.out, diary.file.flush)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.write(2, os.fsencode(f"cannot write {files.out}: {error.strerror}\n"))
    return code


class Dagman:
    def __init__(
        self,
        options: Options,
        queue: ScheddClient,
        own: ClassAd,
        diary: DebugLog,
        waker: Waker,
        space: SpaceWaiter,
    ) -> None:
        self._files = files = DagFiles.of(options)
        self._diary = diary
        self._waker = waker
        self._space = space
        dag = read_dag(options, diary.warn)
        config, settings = configure(dag, options, diary.warn)
        job = own.text("GlobalJobId", "")
        start = space.retry(
            files.nodes_log, lambda: starting_state(dag, options, settings, job, diary)
        )
        self._rescue = files.rescue(start.began.rescue)
        self._progress = progress = RunState(dag, settings, start.records, start.stopped)
        entries: list[Entry] = [
            start.began,
            *filter(None, [start.stopped]),
            *progress.records.values(),
        ]
        self._journal = space.retry(files.journal, lambda: Journal(files.journal, entries))
        space.retry(files.nodes_log, lambda: append(files.nodes_log, [], sync=False))
        describer = NodeAdBuilder(progress, options, config, settings, own, diary, space)
        self._scripts = Scripts(progress, settings, own.integer("ClusterId", 0), diary, space)
        self._jobs = Jobs(progress, settings, files.nodes_log, queue, describer, diary)
        self._reports = Reports(progress, self._jobs.tally, options, queue, own, diary, space)
        self._jobs.on_event = self._reports.event
        self._inherited = start.inherited
        self._obeyed: object = None

    def run(self) -> int:
        progress, jobs, scripts = self._progress, self._jobs, self._scripts
        self._waker.watch(self._files.nodes_log)
        jobs.recover(self._inherited)
        while True:
            jobs.read_log()
            scripts.reap()
            self._save()
            if self._waker.take_removal():
                self._diary.note("The DAG is being removed")
                progress.stop(Status.REMOVED, EXIT_WHEN_REMOVED)
            self._obey_any_stop()
            busy = jobs.submit_some(before_commit=lambda: self._save(sync=True))
            self._save()
            scripts.start_due()
            if progress.stopped is not self._obeyed or progress.changes:
                continue
            if (code := progress.exit_code) is not None:
                return self._end(code)
            wakings = self._reports.update(), scripts.next_due(), jobs.check_now_and_then()
            if not (busy or progress.changes):
                self._waker.wait(min(wakings) - time.monotonic())

    def _obey_any_stop(self) -> None:
        if self._progress.stopped is not self._obeyed:
            self._obeyed = self._progress.stopped
            self._save(sync=True)
            self._write_any_rescue()  # now, in case what follows takes too long for the schedd
            self._scripts.kill_halted()
            self._jobs.remove_halted()

    def _save(self, *, sync: bool = False) -> None:
        changes, self._progress.changes = self._progress.changes, []
        if changes:
            self._record(changes, sync=sync)
            self._reports.changed(changes)

    def _record(self, entries: Iterable[Entry], *, sync: bool) -> None:
        self._journal.add(entries)
        self._space.retry(self._files.journal, lambda: self._journal.flush(sync=sync))

    def _write_any_rescue(self) -> None:
        if self._progress.status is not Status.OK:
            dag, records = self._progress.dag, self._progress.records.values()
            self._space.retry(self._rescue, lambda: write_rescue(self._rescue, dag, records))

    def _end(self, code: int) -> int:
        self._scripts.wait_for(When.HOLD)
        self._write_any_rescue()
        self._reports.finish(code)
        if self._progress.status is not Status.OK:
            self._diary.note(f"Wrote {self._rescue}; submit the DAG again to run what is left")
        self._record([Ended(code)], sync=True)
        return code


def _report_wait(reason: str, queue: ScheddClient, own: ClassAd, diary: DebugLog) -> None:
    """In the job's ad too, since the log is probably on the same disk."""
    diary.note(f"WARNING: {reason}" if reason else "No longer waiting for space")
    with contextlib.suppress(MinicondorError):
        changes = ClassAd({"DAG_WaitReason": reason or Value.Undefined})
        queue.edit(own.integer("ClusterId", 0), changes)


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


def _ended_already(files: DagFiles, own: ClassAd) -> int | None:
    """The exit code of this same job, if it was killed with nothing left to do but exit."""
    past = read_journal(files.journal)
    if past and past.ended and past.began.job == own.text("GlobalJobId"):
        return past.ended.exit_code
    return None
