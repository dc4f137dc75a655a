"""DAGMan's whole life: find out where the run stands, drive it to its end, and report."""

import contextlib
import fcntl
import functools
import os
import time
from collections.abc import Iterable, Iterator

from minicondor.atomic import replace_file
from minicondor.classad import ClassAd, Value
from minicondor.dag.files import DagFiles
from minicondor.dag.graph import When
from minicondor.dag.journal import Ended, Entry, Journal, Status, read_journal
from minicondor.dag.options import Options
from minicondor.dag.parser import read_dag
from minicondor.dag.rescue import write_rescue, write_save_point
from minicondor.dag.run_state import RunState
from minicondor.dag.settings import configure
from minicondor.errors import MinicondorError
from minicondor.eventlog.writer import append

from .controls import Controls
from .debug_log import DebugLog
from .full_disk import SpaceWaiter
from .jobs import Jobs
from .metrics import metrics
from .node_ads import NodeAdBuilder
from .recovery import starting_state
from .reports import Reports
from .runtime import Runtime
from .schedd_client import ScheddClient, own_cluster
from .scripts import Scripts

EXIT_WHEN_REMOVED = 2
EXIT_WHEN_HALTED = 1


def main(options: Options, runtime: Runtime) -> int:
    """A signal, other than the one that removal sends, simply kills it: it can always resume."""
    cluster, files = own_cluster(), DagFiles.of(options)
    debug_log = DebugLog(files.out)
    space = None
    try:
        schedd = ScheddClient(cluster, runtime, debug_log)
        dagman_ad = schedd.own_ad()
        debug_log.started(f"{cluster}.0")
        space = SpaceWaiter(lambda why: _report_wait(why, schedd, debug_log), runtime)
        if dagman_ad.text("DAG_WaitReason"):  # left by a DAGMan that was killed while it waited
            _report_wait("", schedd, debug_log)
        space.retry(files.out, debug_log.file.flush)
        with _locked(files.lock, space):
            code = _ended_already(files, dagman_ad)
            if code is None:
                code = Dagman(options, schedd, dagman_ad, debug_log, runtime, space).run()
    except (MinicondorError, OSError) as error:
        debug_log.note(f"ERROR: {error}")
        code = 1
    debug_log.exiting(f"{cluster}.0", code)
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
        runtime: Runtime,
        space: SpaceWaiter,
    ) -> None:
        self._files = files = DagFiles.of(options)
        self._debug_log = debug_log
        self._runtime = runtime
        self._space = space
        debug_log.parsing(" ".join(options.dag))
        dag = read_dag(options, debug_log.warn)
        config, settings = configure(dag, options, debug_log.warn)
        job = dagman_ad.text("GlobalJobId", "")
        start = space.retry(
            files.nodes_log, lambda: starting_state(dag, options, settings, job, debug_log)
        )
        self._rescue = files.rescue(start.began.rescue)
        self._run = run = RunState(dag, settings, start.records, start.stopped)
        self._write_save_points()
        entries: list[Entry] = [
            start.began,
            *filter(None, [start.stopped]),
            *run.records.values(),
        ]
        self._journal = space.retry(files.journal, lambda: Journal(files.journal, entries))
        space.retry(files.nodes_log, lambda: append(files.nodes_log, [], sync=False))
        cluster, began = dagman_ad.integer("ClusterId", 0), time.time()
        from_rescue = start.began.from_rescue
        ads = NodeAdBuilder(run, options, config, dagman_ad, from_rescue, debug_log, space)
        self._controls = Controls(run, files.halt, schedd, runtime, debug_log)
        self._scripts = Scripts(run, cluster, runtime, debug_log, space)
        self._jobs = jobs = Jobs(run, files.nodes_log, schedd, ads, runtime, debug_log)
        self._reports = Reports(
            run, jobs.node_jobs, options, schedd, cluster, runtime, debug_log, space
        )
        jobs.on_event, jobs.on_built = self._reports.event, self._reports.built
        self._metrics = functools.partial(
            metrics, run, jobs.node_jobs, dagman_ad, config, began, from_rescue
        )
        self._start = start
        self._handled_stop: object = None
        self._handled_removals = 0

    def run(self) -> int:
        run, jobs, scripts, runtime = self._run, self._jobs, self._scripts, self._runtime
        runtime.watch(self._files.nodes_log)
        with self._reports.recovering() if self._start.is_recovery else contextlib.nullcontext():
            jobs.recover(self._start.inherited)
        while True:
            jobs.read_log()
            scripts.reap()
            self._save()
            if runtime.removals > self._handled_removals:
                self._handled_removals = runtime.removals
                self._debug_log.removed()
                run.stop(Status.REMOVED, EXIT_WHEN_REMOVED)
            acts = run.has_work_to_start or scripts.has_waiting
            self._controls.poll(about_to_act=acts)
            if run.is_drained and not scripts.is_running(When.PRE):
                run.stop(Status.HALTED, EXIT_WHEN_HALTED)
            self._handle_stop()
            busy = jobs.submit_some(before_commit=lambda: self._save(sync=True))
            self._save()
            scripts.start_due()
            if run.stop_services_if_due():
                scripts.kill_stopped()
                jobs.remove_stopped("its DAG has ended")
            if run.stopped is not self._handled_stop or run.changes:
                continue
            if (code := run.exit_code) is not None and not scripts.is_running(When.HOLD):
                return self._end(code)
            deadlines = [self._reports.update(), scripts.next_due(), jobs.poll_if_due()]
            if not (busy or run.changes):
                runtime.wait(min(self._controls.next_poll, *deadlines) - runtime.now())

    def _handle_stop(self) -> None:
        if self._run.stopped is not self._handled_stop:
            self._handled_stop = self._run.stopped
            self._save(sync=True)
            self._write_any_rescue()  # now, in case what follows takes too long for the schedd
            self._scripts.kill_stopped()
            self._jobs.remove_stopped("its DAG was aborted or removed")

    def _write_save_points(self) -> None:
        due, self._run.save_points_due = self._run.save_points_due, []
        for node, done in due:
            try:
                self._space.retry(node.save_file, functools.partial(write_save_point, node, done))
            except OSError as error:
                self._debug_log.warn(f"the save point of {node.name} was not written: {error}")

    def _save(self, *, sync: bool = False) -> None:
        self._write_save_points()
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
        self._write_any_rescue()
        self._reports.finish(code)
        path = self._files.metrics
        self._reports.write_once(path, lambda: replace_file(path, self._metrics()))
        if self._run.status is not Status.OK:
            self._debug_log.note(f"Wrote {self._rescue}; submit the DAG again to run what is left")
        self._record([Ended(code)], sync=True)
        return code


def _report_wait(reason: str, schedd: ScheddClient, debug_log: DebugLog) -> None:
    """In the job's ad too, since the log is probably on the same disk."""
    debug_log.note(f"WARNING: {reason}" if reason else "No longer waiting for space")
    with contextlib.suppress(MinicondorError):
        changes = ClassAd({"DAG_WaitReason": reason or Value.Undefined})
        schedd.edit_own_ad(changes)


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
