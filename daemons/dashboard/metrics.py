"""The pool's figures for Prometheus, gathered afresh at each scrape."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from minicondor.errors import MinicondorError
from minicondor.model.jobs import JobStatus
from minicondor.model.slots import State
from minicondor.wire.collector import AdType

from .pool_client import PoolClient
from .usage_history import usage_by_user


def exposition(client: PoolClient) -> bytes:
    return generate_latest(_Metrics(client))


class _Metrics(Collector):
    def __init__(self, client: PoolClient) -> None:
        self._client = client

    def collect(self) -> Iterator[GaugeMetricFamily]:
        answered = {}
        for daemon, gauges in (("schedd", self._of_queue), ("collector", self._of_pool)):
            try:
                yield from list(gauges())
                answered[daemon] = 1
            except MinicondorError:
                answered[daemon] = 0
        yield _gauge("up", "Whether the daemon answered.", "daemon", answered)

    def _of_queue(self) -> Iterator[GaugeMetricFamily]:
        counts = self._client.totals().everyone
        jobs = {status.name.lower(): counts.get(status, 0) for status in JobStatus}
        yield _gauge("jobs", "Jobs in the queue.", "status", jobs)

    def _of_pool(self) -> Iterator[GaugeMetricFamily]:
        slots, cpus, memory = (Counter({state.lower(): 0 for state in State}) for _ in range(3))
        for ad in self._client.ads(AdType.SLOT, ["State", "Cpus", "Memory"], "Offline isnt true"):
            state = ad.text("State", "").lower()
            slots[state] += 1
            cpus[state] += ad.integer("Cpus", 0)
            memory[state] += ad.integer("Memory", 0) << 20
        yield _gauge("slots", "Slots.", "state", slots)
        yield _gauge("cpus", "The slots' cores.", "state", cpus)
        yield _gauge("memory_bytes", "The slots' memory.", "state", memory)
        users = usage_by_user(self._client).items()
        cores = {name: each.cores for name, each in users}
        yield _gauge("user_cpus", "Cores that a submitter has claimed.", "user", cores)
        idle = {name: each.idle for name, each in users}
        yield _gauge("user_idle_jobs", "A submitter's idle jobs.", "user", idle)
        priorities = {name: each.priority for name, each in users}
        yield _gauge("user_priority", "Effective priority; lower is better.", "user", priorities)


def _gauge(name: str, help: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"minicondor_{name}", help, labels=[label])
    for key, value in values.items():
        family.add_metric([key.encode(errors="replace").decode()], value)
    return family
