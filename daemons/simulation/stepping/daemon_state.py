"""Each daemon's state as plain values, read from its objects. Times are seconds since the start.

The objects are found by their types, from the daemon's tasks, so no daemon has code for this.
"""

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from minicondor.model.jobs import id_of

from ...collector.ad_store import AdStore
from ...host.interface import kind_of
from ...negotiator.accountant import Accountant
from ...negotiator.ad_cache import AdCache
from ...schedd.claims.claim_driver import ClaimDriver
from ...schedd.state.queue_state import QueueState
from ...startd.machine import Machine as StartdMachine
from ...starter.lease import Lease
from ...starter.run import Run
from ..machine import Process
from ..process_state import current_process
from ..timeline import EPOCH
from .code_locations import all_tasks, frames_of

T = TypeVar("T")
State = dict[str, Any]
_SOUGHT = (AdStore, Accountant, AdCache, ClaimDriver, QueueState, StartdMachine, Lease, Run)
_NOT_SEARCHED = tuple(
    f"minicondor.daemons.{name}" for name in ("simulation", "host", "rpc", "auth", "tasks")
)


class _Objects:
    """The objects of the sought types that some roots lead to."""

    def __init__(self, roots: list[object]) -> None:
        self._found: list[object] = []
        seen, unvisited = set(), deque(roots)
        while unvisited:
            if id(value := unvisited.popleft()) not in seen:
                seen.add(id(value))
                if isinstance(value, _SOUGHT):
                    self._found.append(value)
                elif type(value) is dict:
                    unvisited.extend(value.values())
                elif _is_searched(type(value)):  # type: ignore[arg-type]
                    unvisited.extend(getattr(value, "__dict__", {}).values())

    def of(self, kind: type[T]) -> Iterator[T]:
        return (each for each in self._found if isinstance(each, kind))


@functools.cache
def _is_searched(kind: type) -> bool:
    module = kind.__module__
    return module.startswith("minicondor.daemons.") and not module.startswith(_NOT_SEARCHED)


def states_of(processes: list[Process]) -> dict[str, State]:
    """Call this on the simulation's loop."""
    roots: dict[str, list[object]] = defaultdict(list)
    wanted = set(map(str, processes))
    for task in all_tasks():
        if (name := task.context.get(current_process, "")) in wanted:
            roots[name] += (value for frame in frames_of(task) for value in frame.f_locals.values())
    return {
        str(process): {"frozen": process.state.frozen}
        | _READERS.get(kind_of(process.name), _connections)(process, _Objects(roots[str(process)]))
        for process in processes
    }


def _schedd(process: Process, objects: _Objects) -> State:
    jobs, claims = {}, {}
    leases = {driver.claim.id: driver._lease.deadline for driver in objects.of(ClaimDriver)}
    for queue in objects.of(QueueState):
        for job in (job for cluster in queue.clusters.values() for job in cluster.jobs.values()):
            jobs[str(job.id)] = {
                "status": job.status.name.lower(),
                "owner": job.owner,
                "run": job.run.id.number if job.run else None,
                "starts": job.ad.integer("NumJobStarts", 0),
                "hold_reason": job.ad.text("HoldReason"),
            }
        for id, claim in queue.claims.items():
            claims[id] = {
                "slot": claim.slot_name,
                "submitter": claim.info.submitter,
                "job": str(claim.run.id.job) if claim.run else None,
                "disconnected": claim.disconnected,
                "lease_ends": round(leases[id], 4) if id in leases else None,
            }
    return {"queue": jobs, "claims": claims}


def _startd(process: Process, objects: _Objects) -> State:
    slots, claims = {}, {}
    for machine in objects.of(StartdMachine):
        for slot in machine.free_slots():
            free = machine.free_allocation(slot).amounts
            slots[f"slot{slot.plan.id}"] = {"state": str(slot.status.current), **free}
        for id, claim in machine.claims.items():
            record, job = claim.record, claim.report.job
            slots[record.slot_name] = {"state": str(claim.current), **record.allocation.amounts}
            claims[id] = {
                "slot": record.slot_name,
                "submitter": record.submitter,
                "activated": claim.is_activated,
                "job": None if job is None else str(id_of(job)),
            }
    return {"slots": slots, "claims": claims}


def _starter(process: Process, objects: _Objects) -> State:
    runs = {
        str(run.id): "ended" if run.report else "running" if run.process else "preparing"
        for run in objects.of(Run)
    }
    leases = [
        {"renewed": round(lease._renewed_at, 4), "ends": round(lease.expiry, 4)}
        for lease in objects.of(Lease)
    ]
    return {"runs": runs, "leases": leases}


def _negotiator(process: Process, objects: _Objects) -> State:
    priorities = {
        name: {"priority": round(accountant.priority(account), 2), "in_use": account.in_use}
        for accountant in objects.of(Accountant)
        for name, account in accountant.accounts.items()
    }
    slots = {
        name: offer.current.submitter if offer.current else f"{offer.resources.get('Cpus')} free"
        for cache in objects.of(AdCache)
        for name, offer in cache.offers.items()
    }
    return {"priorities": priorities, "slots": slots}


def _collector(process: Process, objects: _Objects) -> State:
    ads: dict[str, State] = {}
    for store in objects.of(AdStore):
        for key, entry in store.entries.items():
            ad = entry.listing.ad
            shown = {name: ad[name] for name in ("State", "Cpus", "TotalIdleJobs") if name in ad}
            shown["heard"] = int(ad.real("LastHeardFrom", EPOCH) - EPOCH)
            ads.setdefault(str(key.type), {})[key.name] = shown
    return {"ads": ads}


def _master(process: Process, objects: _Objects) -> State:
    return {"processes": [name for name in process.machine.processes if name != process.name]}


def _connections(process: Process, objects: _Objects) -> State:
    """All that there is to a daemon that keeps no state."""
    return {"connections": sorted(end.peer.adapter.full_name for end in process.adapter.ends)}


_READERS: dict[str, Callable[[Process, _Objects], State]] = {
    "schedd": _schedd,
    "startd": _startd,
    "starter": _starter,
    "negotiator": _negotiator,
    "collector": _collector,
    "master": _master,
}
