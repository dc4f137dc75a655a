"""Every decision of a run, with no I/O.

    NOT_READY -> PRERUN -> READY -> SUBMITTED -> POSTRUN -> DONE
        |           ^                               |
        v           +----------- RETRY -------------+-----> ERROR
      FUTILE

A node skips the scripts that it lacks. The caller takes work from `scripts_due` and `take_job`,
reports how it ended, and journals `changes`. Given those records, a new RunState goes on where the
old one stood. No step looks at more than the links of the node in hand.
"""

from collections import Counter, deque
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from minicondor.dag.graph import Dag, Node, When
from minicondor.dag.journal import Record, State, Status, Stopped
from minicondor.dag.ready_queue import ReadyQueue
from minicondor.dag.settings import Settings

# What $RETURN is when no job has exited.
NOT_SUBMITTED, REMOVED, PRE_FAILED = -1001, -1002, -1004
_ACTIVE = (State.PRERUN, State.READY, State.SUBMITTED, State.POSTRUN)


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
        self.counts = Counter(record.state for record in self.records.values())
        self.stopped = stopped
        self.changes: list[Record | Stopped] = []
        self.scripts_due: deque[tuple[Node, When]] = deque()
        self._always_run_post = settings.always_run_post
        self._ready = ReadyQueue(settings, dag.limits)
        self._noops: deque[Node] = deque()
        self._final_is_cancelled = False
        self._futile_links: set[int] = set()
        self._parents_left = [
            sum(self.records[name].state is not State.DONE for name in link.parents)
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
        if self._is_busy() or self._final_is_due():
            return None
        code = self.stopped.exit_code if self.stopped else int(self.status is not Status.OK)
        if self.dag.final:
            return 0 if self.records[self.dag.final.name].state is State.DONE else code or 1
        return code

    def take_job(self, *, has_room: bool = True) -> Node | None:
        """The next node to submit. Call it even with no room: some nodes need none."""
        while self._noops or (self._final_is_due() and not self._is_busy()):
            if self._noops:
                self.job_ended(self._noops.popleft(), [])
            elif self.dag.final:
                self._begin(self.dag.final)
        return self._ready.take() if has_room else None

    def submitting(self, node: Node, cluster: int, jobs: int, log_offset: int) -> None:
        self._set(node, State.SUBMITTED, cluster=cluster, jobs=jobs, log_offset=log_offset)

    def executing(self, node: Node, host: str) -> None:
        if host != self.records[node.name].host:
            self._set(node, State.SUBMITTED, host=host)

    def not_submitted(self, node: Node, why: str) -> None:
        self._ready.release(node)
        self._after_job(node, NOT_SUBMITTED, (), f"its job could not be submitted: {why}")

    def job_lost(self, node: Node) -> None:
        """Its job is in neither the queue nor the history. This does not count as a failure."""
        self._ready.release(node)
        self._await_submission(node)

    def job_ended(self, node: Node, returns: Sequence[int | None]) -> None:
        """Each job's exit code, negated signal or None (removed), in the order of their ends."""
        self._ready.release(node)
        code = next((REMOVED if each is None else each for each in returns if each != 0), 0)
        self._after_job(node, code, tuple(returns), f"its job {_outcome(code)}")

    def script_ended(self, node: Node, when: When, code: int) -> None:
        detail = f"its {when} script {_outcome(code)}"
        if when is When.POST:
            self._finish(node, code, detail)
        elif when is When.PRE:
            self.records[node.name] = replace(self.records[node.name], pre_return=code)
            if code == 0:
                self._await_submission(node)
            elif code == node.pre_skip:
                self._succeed(node)
            elif self._always_run_post and not (node.abort and node.abort.status == code):
                self._after_job(node, PRE_FAILED if When.POST in node.scripts else code, (), detail)
            else:
                self._finish(node, code, detail)

    def stop(self, status: Status, exit_code: int) -> None:
        """The caller must now kill every script and remove every job, and report the jobs' ends."""
        final = self.dag.final
        self._final_is_cancelled = final is not None and not self._final_is_due()
        self.stopped = Stopped(status, exit_code)
        self.changes.append(self.stopped)
        self._ready.clear()
        self._noops.clear()
        self.scripts_due.clear()
        for name, record in self.records.items():
            if record.state in _ACTIVE and record.state is not State.SUBMITTED:
                self._set(self.dag.nodes[name], State.NOT_READY)

    def is_halted(self, node: Node) -> bool:
        return self._final_is_cancelled if node.is_final else self.stopped is not None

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
        changes |= {"pre_return": -1, "cluster": -1, "jobs": 0, "returns": (), "job_return": 0}
        if When.PRE in node.scripts and not self.is_halted(node):
            self._set(node, State.PRERUN, **changes)
            self.scripts_due.append((node, When.PRE))
        else:
            self._await_submission(node, **changes)

    def _await_submission(self, node: Node, **changes: object) -> None:
        if self.is_halted(node):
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
        if self.is_halted(node) and (code or When.POST in node.scripts):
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
        if code == 0:
            self._succeed(node)
        elif (
            retry < node.retries
            and code not in (node.unless_exit, NOT_SUBMITTED)
            and not self.is_halted(node)
        ):
            self._begin(node, retry=retry + 1, detail=detail)
        else:
            self._set(node, State.ERROR, returns=(), detail=detail)
            self._mark_descendants_futile(node)

    def _succeed(self, node: Node) -> None:
        self._set(node, State.DONE, returns=(), detail="")
        for number in node.below:
            self._parents_left[number] -= 1
            for name in () if self._parents_left[number] else self.dag.links[number].children:
                self._links_left[name] -= 1
                if not self._links_left[name] and self.records[name].state is State.NOT_READY:
                    self._begin(self.dag.nodes[name])

    def _mark_descendants_futile(self, failed: Node) -> None:
        reached = [failed]
        for node in reached:
            for number in set(node.below) - self._futile_links:
                self._futile_links.add(number)
                for name in self.dag.links[number].children:
                    if self.records[name].state in (State.NOT_READY, State.FUTILE):
                        self._set(self.dag.nodes[name], State.FUTILE)
                        reached.append(self.dag.nodes[name])

    def _is_busy(self) -> bool:
        return any(self.counts[state] for state in _ACTIVE)

    def _final_is_due(self) -> bool:
        final = self.dag.final
        waits = final is not None and self.records[final.name].state is State.NOT_READY
        return waits and not self._final_is_cancelled

    def _set(self, node: Node, state: State, **changes: object) -> None:
        old = self.records[node.name]
        new = replace(old, state=state, **changes)
        if new != old:
            self.records[node.name] = new
            self.counts[old.state] -= 1
            self.counts[state] += 1
            self.changes.append(new)


def _outcome(code: int) -> str:
    if code == REMOVED:
        return "was removed"
    return f"died of signal {-code}" if code < 0 else f"exited with {code}"
