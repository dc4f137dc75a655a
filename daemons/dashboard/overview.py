"""The pool as it is now: its daemons, its slots, and the messages that have just passed."""

import contextlib
import itertools
import threading
from collections import Counter, deque
from dataclasses import dataclass, field

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.model.jobs import JobStatus
from minicondor.wire.collector import AdType
from minicondor.wire.trace import Latest, Marks, ReadTrace, Step, What

from ..host.interface import kind_of
from .pool_client import PoolClient

MAX_HOSTS_TRACED = 8
MAX_HOSTS_SHOWN = 200
STEPS_KEPT = 200
_ATTRIBUTES = [
    *("MyType", "Name", "Machine", "State", "Activity", "Cpus", "Memory", "PartitionableSlot"),
    *("JobId", "RemoteUser", "AccountingGroup", "Offline"),
]


@dataclass
class Slot:
    name: str
    state: str
    activity: str
    cpus: int
    memory: int
    job: str | None
    user: str | None
    is_remainder: bool
    """What is still free of a partitionable slot."""


@dataclass
class TraceEntry:
    number: int
    time: float
    kind: What
    sender: str
    receiver: str
    name: str
    job: str | None


@dataclass
class Snapshot:
    name: str
    jobs: dict[str, int]
    daemons: dict[str, int]
    """How many there are of each kind."""
    cpus: tuple[int, int] = (0, 0)
    """Claimed, and in all."""
    hosts: dict[str, list[Slot]] = field(default_factory=dict)
    entries: list[TraceEntry] = field(default_factory=list)


class Overview:
    def __init__(self, client: PoolClient) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._marks: dict[str | None, Marks] = {}
        self._entries: deque[TraceEntry] = deque(maxlen=STEPS_KEPT)
        self._gone: deque[str] = deque(maxlen=STEPS_KEPT)
        self._numbers = itertools.count(1)

    def now(self, after: int) -> Snapshot:
        totals, ads = self._client.totals(), self._client.ads(None, _ATTRIBUTES)
        hosts: dict[str, list[Slot]] = {}
        for ad in _of_type(ads, AdType.SLOT):
            hosts.setdefault(ad.text("Machine", ""), []).append(_slot(ad))
        slots = [slot for its_own in hosts.values() for slot in its_own]
        claimed = [slot for slot in slots if slot.state in ("Claimed", "Preempting")]
        kinds = Counter(ad.text("MyType") for ad in ads)
        daemons = {
            "collector": kinds[AdType.COLLECTOR],
            "negotiator": kinds[AdType.NEGOTIATOR],
            "schedd": max(1, kinds[AdType.SCHEDD]),
            "startd": sum(any(s.state != "Offline" for s in own) for own in hosts.values()),
            "starter": len(claimed),
            "shadow": len(claimed),
            "job": sum(slot.job is not None for slot in slots),
        }
        counts = Counter(totals.everyone) + Counter(totals.scheduler_jobs)
        jobs = {status.name.title(): counts[status] for status in JobStatus}
        cpus = sum(slot.cpus for slot in claimed), sum(slot.cpus for slot in slots)
        shown = dict(itertools.islice(hosts.items(), MAX_HOSTS_SHOWN))
        home = [ad for ad in _of_type(ads, AdType.SCHEDD) if ad.text("Name") == totals.schedd]
        entries = self._read_traces(ads, home[0].text("Machine") if home else None)
        news = [each for each in entries if each.number > after]
        return Snapshot(totals.schedd, jobs, daemons, cpus, shown, news)

    def _read_traces(self, ads: list[ClassAd], home: str | None) -> list[TraceEntry]:
        """Read the traces of the schedd's host, the central manager, and the first few others."""
        everyone = [*_of_type(ads, AdType.COLLECTOR), *_of_type(ads, AdType.MASTER)]
        others = [
            host for host in dict.fromkeys(ad.text("Machine") for ad in everyone) if host != home
        ]
        with self._lock:
            steps = self._latest(self._client.schedd.peer, None)
            for host in others[:MAX_HOSTS_TRACED] if home else ():
                steps += self._latest(self._client.collector.peer, host)
            for step in sorted(steps, key=lambda step: step.time):
                if self._is_shown(step):
                    ends = kind_of(step.sender), kind_of(step.receiver)
                    job = str(step.job) if step.job else None
                    number = next(self._numbers)
                    self._entries.append(
                        TraceEntry(number, step.time, step.what, *ends, step.name, job)
                    )
            return list(self._entries)

    def _is_shown(self, step: Step) -> bool:
        """A process that has recorded its exit is then reported gone. Show only the first."""
        if step.what is What.SPAWN and step.receiver in self._gone:
            self._gone.remove(step.receiver)
        elif step.what in (What.EXIT, What.DEATH):
            if step.sender in self._gone:
                return False
            self._gone.append(step.sender)
        return step.what is not What.EVENT

    def _latest(self, peer: DaemonClient, host: str | None) -> list[Step]:
        with contextlib.suppress(MinicondorError):  # it keeps no trace, or has just gone
            part = peer.call(ReadTrace(Latest(self._marks.get(host, {})), host))
            self._marks[host] = part.marks
            return part.steps
        return []


def _of_type(ads: list[ClassAd], type: AdType) -> list[ClassAd]:
    return [ad for ad in ads if ad.text("MyType") == type]


def _slot(ad: ClassAd) -> Slot:
    return Slot(
        ad.text("Name", "").partition("@")[0],
        "Offline" if ad.boolean("Offline") else ad.text("State", ""),
        ad.text("Activity", ""),
        ad.integer("Cpus", 0),
        ad.integer("Memory", 0),
        ad.text("JobId"),
        ad.text("AccountingGroup") or ad.text("RemoteUser"),
        ad.boolean("PartitionableSlot", False),
    )
