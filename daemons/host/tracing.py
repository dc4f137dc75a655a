"""Writing this host's trace, and serving requests to read it."""

from collections.abc import Callable

from minicondor.model.jobs import JobId
from minicondor.security.levels import Level, Principal
from minicondor.trace.line_format import line_of
from minicondor.trace.redaction import body_to_keep
from minicondor.trace.selection import select_steps
from minicondor.wire.codec import name_of
from minicondor.wire.frames import Frame, Kind
from minicondor.wire.message import Cause, Refused
from minicondor.wire.trace import ReadTrace, Step, TracePart, What

from .interface import Host, kind_of

_PARENTS = {"starter": "startd", "master": ""} | dict.fromkeys(
    ("shadow", "gridmanager", "job_router", "event_publisher", "public_files"), "schedd"
)
_RECORDER_ORDER = ("schedd", "shadow", "startd", "collector", "negotiator")
"""Of a connection's two ends, the one that comes first here records what crosses it. So a job's
own messages are all on its submit host, on one clock, whatever becomes of the other hosts."""
_WHAT = {Kind.OPEN: What.REQUEST, Kind.MESSAGE: What.MESSAGE, Kind.CLOSE: What.REPLY}
_QUERIES = ("QueryJobs", "QueryHistory", "QueryResults", "QueryAds", "AnalyzeJobs")


class MessageTracer:
    """Records the messages of one connection, if that falls to this end."""

    def __init__(self, host: Host, peer: Principal, peer_process: str) -> None:
        self._host = host
        self._peer = peer_process
        self._is_recorder = _rank(host.name) <= _rank(peer_process)
        # Polling would soon fill the trace.
        polls = _QUERIES if peer_process == "dashboard" else ()
        self._unrecorded = ("ReadTrace", "TakeEvents", *polls)
        self._claim = peer.name if peer.levels & {Level.CLAIM, Level.SUPERVISION} else ""
        self._connection = f"{int(host.now() * 1e6) % (1 << 44):x}"

    def record(self, frame: Frame, request: str, job: JobId | None, *, sent: bool) -> None:
        ring = self._is_recorder and self._host.log.trace
        if not ring or request in self._unrecorded or not (frame.kind in _WHAT and frame.payload):
            return
        host, name = self._host, name_of(frame.payload)
        ends = (host.name, self._peer) if sent else (self._peer, host.name)
        thread = self._claim or f"{self._connection}.{frame.exchange}"
        step = Step(host.now(), _WHAT[frame.kind], *ends, name, job, thread, request)
        # The schedd has already recorded the body of what a shadow relays.
        is_relayed = request == "RunJob" and host.name != "schedd" and name != "Refusal"
        ring.append(line_of(step, b"" if is_relayed else body_to_keep(name, frame.payload)))


def record(host: Host, step: Step, body: bytes = b"") -> None:
    if ring := host.log.trace:
        ring.append(line_of(step, body))


def record_start(host: Host) -> None:
    parent = _PARENTS.get(kind_of(host.name))
    step = Step(host.now(), What.SPAWN, "master" if parent is None else parent, host.name, "spawns")
    step.thread = _claim_of(host.name)
    record(host, step)


def record_exit(host: Host, why: str) -> None:
    record(
        host, Step(host.now(), What.EXIT, host.name, "", "exits", None, _claim_of(host.name), why)
    )


def record_death(host: Host, name: str, why: str, verb: str = "dies", claim: str = "") -> None:
    """Call this whenever a process is found gone. Its own exit record, if any, wins."""
    record(host, Step(host.now(), What.DEATH, name, "", verb, None, claim or _claim_of(name), why))


def record_slot(host: Host, claim: str, slot: str, before: object, after: object) -> None:
    change = f"{before} → {after}"
    record(host, Step(host.now(), What.STATE, host.name, "", change, None, claim, slot))


async def read_trace(host: Host, request: ReadTrace) -> TracePart:
    if not (ring := host.log.trace):
        raise Refused(Cause.UNAVAILABLE, "this host keeps no trace, since MAX_TRACE_LOG is 0")
    return await host.disk.run_blocking(lambda: select_steps(ring, request.wanted, host.now()))


def redact_trace(part: TracePart, may_see: Callable[[JobId], bool]) -> TracePart:
    """For somebody who may know that others' jobs run, but not what is in them."""
    for step in part.steps:
        if not (step.job and may_see(step.job)):
            step.body = ""
            if step.job and not step.crossed_the_wire:
                step.text = ""
    return part


def _rank(process: str) -> int:
    kind = kind_of(process)
    return _RECORDER_ORDER.index(kind) if kind in _RECORDER_ORDER else len(_RECORDER_ORDER)


def _claim_of(process: str) -> str:
    return process.partition(".")[2]
