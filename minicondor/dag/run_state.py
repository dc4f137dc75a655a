"""Every decision of a run, with no I/O.

    NOT_READY -> PRERUN -> READY -> SUBMITTED -> POSTRUN -> DONE
        |           ^                               |
        v           +----------- RETRY -------------+-----> ERROR
      FUTILE

A node skips the scripts that it lacks. The caller takes work from `scripts_due` and `take_job`,
reports how it ended, and journals `changes`. Given those records, a new RunState goes on where the
old one stood. No step looks at more than the links of the node in hand.

The PROVISIONER node starts first, and the others once it says so. SERVICE nodes run beside the
rest: they are not counted, their failure is not the DAG's, and they are stopped after FINAL.
"""

from collections import Counter, deque
from collections.abc import Mapping

from msgspec.structs import replace

from minicondor.dag.control import Halt
from minicondor.dag.graph import Dag, Node, Tolerance, When
from minicondor.dag.journal import Record, State, Status, Step, Stopped
from minicondor.dag.ready_queue import ReadyQueue
from minicondor.dag.rescue import finished_nodes
from minicondor.dag.settings import Settings

# What $RETURN is when no job has exited.
NOT_SUBMITTED, REMOVED, PRE_FAILED = -1001, -1002, -1004
_ACTIVE = (State.PRERUN, State.READY, State.SUBMITTED, State.POSTRUN)
_SATISFYING = {False: (State.DONE,), True: (State.DONE, State.ERROR)}
"""The states of a parent that let its children start, by whether the link is weak."""


class RunState:
    def __init__(
        self,
        dag: Dag,
        settings: Settings,
        known: Mapping[str, Record],
        stopped: Stopped | None = None,
    ) -> None:
        self.dag = dag
        self.records = {name: known.get(name) or Record(name) for name in dag.nodes}
        self.services = [node for node in dag.nodes.values() if node.is_service]
        self.counts = Counter(
            record.state for name, record in self.records.items() if not dag.nodes[name].is_service
        )
        self.halt = Halt.NONE
        self.services_are_stopped = False
        self.save_points_due: list[tuple[Node, list[str]]] = []
        """Each with the nodes that were finished when it began."""
        self.stopped = stopped
        self.changes: list[Record | Stopped] = []
        self.scripts_due: deque[tuple[Node, When]] = deque()
        self.settings = settings
        self._ready = ReadyQueue(settings, dag.limits)
        self._noops: deque[Node] = deque()
        self._final_is_cancelled = stopped is not None and stopped.status is Status.ERROR
        self._futile_links: set[int] = set()
        self._parents_left = [
            sum(self.records[name].state not in _SATISFYING[link.weak] for name in link.parents)
            for link in dag.links
        ]
        self._links_left = {
            name: sum(self._parents_left[number] > 0 for number in node.above)
            for name, node in dag.nodes.items()
        }
        for name, record in list(self.records.items()):
            if self.records[name] is record:  # or resuming its parent has dealt with it
                self._resume(dag.nodes[name])

    @property
    def status(self) -> Status:
        if self.stopped:
            return self.stopped.status
        return Status.NODE_FAILED if self.counts[State.ERROR] else Status.OK

    @property
    def exit_code(self) -> int | None:
        """None until the run is over. A FINAL node decides the result."""
        if self._is_busy() or self._final_is_due() or self._has_active_service():
            return None
        code = self.stopped.exit_code if self.stopped else int(self.status is not Status.OK)
        if self.dag.final:
            return 0 if self.records[self.dag.final.name].state is State.DONE else code or 1
        return code

    @property
    def awaited_provisioner(self) -> Node | None:
        """The PROVISIONER node, until it lets the others start."""
        node = self.dag.provisioner
        return None if not node or self.records[node.name].provisioned else node

    @property
    def has_work_to_start(self) -> bool:
        return bool(self.counts[State.READY] or self.scripts_due)

    @property
    def is_drained(self) -> bool:
        """Whether a halt has left nodes waiting, with no job in the queue and no POST script."""
        counts = self.counts
        waiting = counts[State.READY] or counts[State.PRERUN]
        running = counts[State.SUBMITTED] or counts[State.POSTRUN]
        return self.halt is Halt.HALT and not self.stopped and bool(waiting) and not running

    def may_start(self, node: Node, when: When) -> bool:
        """Whether a halt lets this script start."""
        return not self.halt or (self.halt is Halt.HALT and (when is not When.PRE or node.is_final))

    def throttle(self, settings: Settings) -> None:
        self.settings = settings
        self._ready.max_jobs = settings.max_jobs

    def take_job(self, *, has_room: bool = True) -> Node | None:
        """The next node to submit. Call it even with no room: some nodes need none."""
        final = self.dag.final
        while self.halt is not Halt.PAUSE:
            if final and self._final_is_due() and not self._is_busy():
                self._begin(final)
            is_last = final is not None and self.records[final.name].state is State.READY
            if self.halt and not is_last:
                break
            if not self._noops:
                return self._ready.take() if has_room or is_last else None
            self.job_ended(self._noops.popleft(), {})
        return None

    def stop_services_if_due(self) -> bool:
        """If so, the caller must kill their scripts and remove their jobs, as after `stop`."""
        if self.services_are_stopped or self._is_busy() or self._final_is_due():
            return False
        self.services_are_stopped = True
        self._drop_waiting_work()
        return bool(self.services)

    def provisioned(self) -> None:
        if node := self.awaited_provisioner:
            self._set(node, self.records[node.name].state, provisioned=True)
            for other in self.dag.nodes.values():
                if self.records[other.name].state is State.NOT_READY:
                    self._resume(other)

    def tolerates(self, node: Node, failures: int, jobs: int) -> bool:
        return (node.tolerance or Tolerance(self.settings.tolerated_failures)).allows(
            failures, jobs
        )

    def fails_fast(self, node: Node) -> bool:
        chosen = node.tolerance.fail_fast if node.tolerance else None
        return self.settings.fail_fast if chosen is None else chosen

    def submitting(self, node: Node, cluster: int, jobs: int, log_offset: int) -> None:
        self._set(node, State.SUBMITTED, cluster=cluster, jobs=jobs, log_offset=log_offset)

    def executing(self, node: Node, host: str) -> None:
        if host != self.records[node.name].host:
            self._set(node, State.SUBMITTED, host=host)

    def not_submitted(self, node: Node, why: str) -> None:
        self._ready.release(node)
        self._note(node, failed_step=Step.SUBMIT)
        self._after_job(node, NOT_SUBMITTED, (), f"its job could not be submitted: {why}")

    def job_lost(self, node: Node) -> None:
        """Its job is in neither the queue nor the history. This does not count as a failure."""
        self._ready.release(node)
        self._await_submission(node)

    def job_ended(self, node: Node, returns: Mapping[int, int | None]) -> None:
        """By ProcId, in the order of their ends: an exit code, negated signal or None (removed)."""
        self._ready.release(node)
        failed = {proc: REMOVED if c is None else c for proc, c in returns.items() if c != 0}
        code, detail = 0, ""
        if not self.tolerates(node, len(failed), len(returns)):
            proc, code = next(iter(failed.items()))
            detail = f"its job {self.records[node.name].cluster}.{proc} {_outcome(code)}"
            self._note(node, failed_step=Step.JOB, failed_proc=proc)
        self._after_job(node, code, tuple(returns[proc] for proc in sorted(returns)), detail)

    def script_ended(self, node: Node, when: When, code: int) -> None:
        detail = f"its {when} script {_outcome(code)}"
        if when is When.POST:
            if earlier := self.records[node.name].detail:
                detail += f", after {earlier}"
            self._note(node, failed_step=Step.POST)
            self._finish(node, code, detail)
        elif when is When.PRE:
            self._note(node, pre_return=code, failed_step=Step.PRE if code else None)
            if code == 0:
                self._await_submission(node)
            elif code == node.pre_skip and not node.is_provisioner:
                self._succeed(node)
            elif self.settings.always_run_post and not (node.abort and node.abort.status == code):
                self._after_job(node, PRE_FAILED if When.POST in node.scripts else code, (), detail)
            else:
                self._finish(node, code, detail)

    def stop(self, status: Status, exit_code: int) -> None:
        """The caller must now kill every script and remove every job, and report the jobs' ends."""
        self._final_is_cancelled = status is Status.ERROR or not self._final_is_due()
        self.stopped = Stopped(status, exit_code)
        self.changes.append(self.stopped)
        self._drop_waiting_work()

    def is_stopped(self, node: Node) -> bool:
        if node.is_service:
            return self.services_are_stopped
        return self._final_is_cancelled if node.is_final else self.stopped is not None

    def _drop_waiting_work(self) -> None:
        self._ready.clear()
        self._noops.clear()
        self.scripts_due = deque(due for due in self.scripts_due if not self.is_stopped(due[0]))
        for name, record in self.records.items():
            if record.state in _ACTIVE and record.state is not State.SUBMITTED:
                if self.is_stopped(node := self.dag.nodes[name]):
                    self._set(node, State.NOT_READY)
                elif record.state is State.READY:
                    self._await_submission(node)

    def _resume(self, node: Node) -> None:
        record = self.records[node.name]
        match record.state:
            case State.NOT_READY if not (self._links_left[node.name] or node.is_final):
                self._begin(node)
            case State.PRERUN:
                self._begin(node)
            case State.READY:
                self._await_submission(node)
            case State.SUBMITTED:
                self._ready.occupy(node)
            case State.POSTRUN:
                self._after_job(node, record.job_return, record.returns, record.detail)
            case State.ERROR:
                self._mark_descendants_futile(node)

    def _begin(self, node: Node, **changes: object) -> None:
        if self.awaited_provisioner and not (node.is_provisioner or node.is_final):
            self._set(node, State.NOT_READY, **changes)
            return
        is_first_start = self.records[node.name].state is State.NOT_READY
        if node.save_file and is_first_start and not self.is_stopped(node):
            self.save_points_due.append((node, finished_nodes(self.dag, self.records.values())))
        changes |= {"pre_return": -1, "cluster": -1, "jobs": 0, "returns": (), "job_return": 0}
        changes |= {"failed_step": None, "failed_proc": -1}
        if When.PRE in node.scripts and not self.is_stopped(node):
            self._set(node, State.PRERUN, **changes)
            self.scripts_due.append((node, When.PRE))
        else:
            self._await_submission(node, **changes)

    def _await_submission(self, node: Node, **changes: object) -> None:
        if self.is_stopped(node):
            self._set(node, State.NOT_READY)
            return
        self._set(node, State.READY, **changes)
        if node.noop:
            self._noops.append(node)
        else:
            self._ready.add(node)

    def _after_job(
        self, node: Node, code: int, returns: tuple[int | None, ...], detail: str
    ) -> None:
        if self.is_stopped(node) and (code or When.POST in node.scripts):
            self._set(node, State.NOT_READY)
        elif When.POST in node.scripts:
            self._set(node, State.POSTRUN, job_return=code, returns=returns, detail=detail)
            self.scripts_due.append((node, When.POST))
        else:
            self._finish(node, code, detail)

    def _finish(self, node: Node, code: int, detail: str) -> None:
        retry = self.records[node.name].retry
        if node.abort and code == node.abort.status and not self.stopped:
            self.stop(Status.ABORTED if node.abort.exit_code else Status.OK, node.abort.exit_code)
        if node is self.awaited_provisioner and code == 0:
            code, detail = 1, "its job ended before it set ProvisionerState = 2"
            self._note(node, failed_step=Step.JOB)
        if code == 0:
            self._succeed(node)
        elif (
            retry < node.retries
            and code not in (node.unless_exit, NOT_SUBMITTED)
            and not self.is_stopped(node)
        ):
            self._begin(node, retry=retry + 1, detail=detail)
        else:
            self._set(node, State.ERROR, returns=(), detail=detail)
            self._mark_descendants_futile(node)
            self._release_children([n for n in node.below if self.dag.links[n].weak])
            if node is self.awaited_provisioner and not self.stopped:
                self.stop(Status.ERROR, 1)

    def _succeed(self, node: Node) -> None:
        self._set(node, State.DONE, returns=(), detail="", failed_step=None, failed_proc=-1)
        self._release_children(node.below)

    def _release_children(self, links: list[int]) -> None:
        for number in links:
            self._parents_left[number] -= 1
            for name in () if self._parents_left[number] else self.dag.links[number].children:
                self._links_left[name] -= 1
                if not self._links_left[name] and self.records[name].state is State.NOT_READY:
                    self._begin(self.dag.nodes[name])

    def _mark_descendants_futile(self, failed: Node) -> None:
        reached = [failed]
        for node in reached:
            for number in set(node.below) - self._futile_links:
                if node is failed and self.dag.links[number].weak:
                    continue
                self._futile_links.add(number)
                for name in self.dag.links[number].children:
                    if self.records[name].state in (State.NOT_READY, State.FUTILE):
                        self._set(self.dag.nodes[name], State.FUTILE)
                        reached.append(self.dag.nodes[name])

    def _is_busy(self) -> bool:
        return any(self.counts[state] for state in _ACTIVE)

    def _has_active_service(self) -> bool:
        return any(self.records[node.name].state in _ACTIVE for node in self.services)

    def _final_is_due(self) -> bool:
        final = self.dag.final
        waits = final is not None and self.records[final.name].state is State.NOT_READY
        return waits and not self._final_is_cancelled

    def _note(self, node: Node, **changes: object) -> None:
        """For the `_set` that follows to journal."""
        self.records[node.name] = replace(self.records[node.name], **changes)

    def _set(self, node: Node, state: State, **changes: object) -> None:
        old = self.records[node.name]
        new = replace(old, state=state, **changes)
        if new != old:
            self.records[node.name] = new
            if not node.is_service:
                self.counts[old.state] -= 1
                self.counts[state] += 1
            self.changes.append(new)


def _outcome(code: int) -> str:
    if code == REMOVED:
        return "was removed"
    return f"died of signal {-code}" if code < 0 else f"exited with {code}"
