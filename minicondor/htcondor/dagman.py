"""Halting, resuming and throttling a running DAG."""

import uuid

from minicondor.classad import ClassAd
from minicondor.dag.control import (
    HALT,
    HALT_REASON,
    MAX_AGE,
    REQUEST,
    REQUEST_DONE,
    THROTTLES,
    Halt,
)
from minicondor.errors import MinicondorError
from minicondor.htcondor.schedd import Schedd
from minicondor.model.jobs import JobStatus, Universe
from minicondor.wire import queue

ANSWER_TIMEOUT = 60.0


class DAGMan:
    """The DAG whose DAGMan is cluster `dag_id`. As in htcondor2, failures are returned."""

    def __init__(self, dag_id: int, schedd: Schedd | None = None) -> None:
        if not isinstance(dag_id, int):
            raise TypeError("dag_id must be an integer")
        self.dag_id = dag_id
        self._schedd = schedd

    def halt(self, reason: str | None = None, pause: bool | None = None) -> tuple[bool, str]:
        """Start no more nodes, and end with a rescue file; or, with `pause`, wait."""
        changes = {HALT: str(Halt.PAUSE if pause else Halt.HALT), HALT_REASON: reason or ""}
        return self._order("Paused" if pause else "Halted", ClassAd(changes))

    def resume(self) -> tuple[bool, str]:
        return self._order("Resumed", ClassAd({HALT: str(Halt.NONE), HALT_REASON: ""}))

    def throttle(self, **limits: int | None) -> ClassAd | str:
        """Change some limits, and return all that are now in force. 0 is no limit."""
        given = {name: value for name, value in limits.items() if value is not None}
        if not given or given.keys() - THROTTLES.keys():
            return f"name one or more of {', '.join(THROTTLES)}"
        if not all(type(value) is int and 0 <= value < 2**31 for value in given.values()):
            return "a limit must be a whole number, 0 or more"
        changes = ClassAd({THROTTLES[name].requested: value for name, value in given.items()})
        changes[REQUEST] = uuid.uuid4().hex
        try:
            self._edit(changes)
            ad = self._await_answer()
        except MinicondorError as error:
            return str(error)
        return ClassAd({each.attribute: ad[each.attribute] for each in THROTTLES.values()})

    def _order(self, done: str, changes: ClassAd) -> tuple[bool, str]:
        try:
            self._edit(changes)
        except MinicondorError as error:
            return False, str(error)
        peer = self._connected().peer
        in_force = peer.now() + MAX_AGE
        while peer.now() < in_force:
            peer.pause()
        return True, f"{done} DAG {self.dag_id}"

    def _connected(self) -> Schedd:
        self._schedd = self._schedd or Schedd()
        return self._schedd

    def _ad(self) -> ClassAd:
        ads: list[ClassAd] = self._connected().query(f"ClusterId == {self.dag_id}", limit=1)
        for ad in ads:
            if ad.integer("JobUniverse") != Universe.SCHEDULER:
                raise MinicondorError(f"job {self.dag_id} is not a DAG; `mc_q -dag` lists them")
            return ad
        raise MinicondorError(f"DAG {self.dag_id} is not in the queue")

    def _edit(self, changes: ClassAd) -> None:
        self._ad()
        request = queue.EditJobs(queue.Selection(clusters=[self.dag_id]), changes)
        if queue.Outcome.SUCCESS not in self._connected().peer.call(request).totals:
            raise MinicondorError(f"DAG {self.dag_id} has ended, or belongs to another user")

    def _await_answer(self) -> ClassAd:
        peer = self._connected().peer  # whose clock is simulated in a simulated pool
        deadline = peer.now() + ANSWER_TIMEOUT
        while (ad := self._ad()).text(REQUEST_DONE) != ad.text(REQUEST):
            if ad["JobStatus"] == JobStatus.HELD or peer.now() > deadline:
                problem = f"DAG {self.dag_id} is not running"
                raise MinicondorError(f"{problem}; the limits will apply when it does")
            peer.pause()
        return ad
