"""Claiming the slots of a parallel job: all of them, or none.

The negotiator matches all of a job's nodes in one cycle. If one claim fails, the others are
released at once, so no job ever waits while it holds slots.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.accounts import Account
from minicondor.model.parallel import node_count
from minicondor.wire.address import Address
from minicondor.wire.claims import RequestClaim
from minicondor.wire.negotiation import ClaimInUse, Match, NodeGroup

from ...execute.leases import lease_duration
from ...host.interface import Host
from ...rpc.client import CONNECT_TIMEOUT
from ...rpc.connection_pool import ConnectionPool
from ..job_queue import JobQueue
from ..state import events
from ..state.autoclusters import AutoCluster
from ..state.parallel_procs import proc_of_each_node, procs_of
from ..state.records import ClaimInfo, Job
from .claim_manager import ClaimManager
from .claim_requests import AvoidedSlots


class _Node(NamedTuple):
    match: Match
    claim: ClaimInUse


class ParallelClaims:
    def __init__(
        self,
        host: Host,
        config: Config,
        queue: JobQueue,
        claims: ClaimManager,
        tasks: trio.Nursery,
        reschedule: Callable[[], None],
    ) -> None:
        self._host = host
        self._config = config
        self._queue = queue
        self._claims = claims
        self._tasks = tasks
        self._reschedule = reschedule
        self._connections = ConnectionPool(host, tasks)
        self._pending: dict[Job, tuple[str, list[_Node]]] = {}
        self.avoided = AvoidedSlots()

    def node_groups(self, job: Job) -> list[NodeGroup]:
        """Empty while the job's slots are being claimed."""
        significant = self._queue.state.autoclusters.significant_in
        return [
            NodeGroup(node_count(proc.ad), proc.ad.project(significant(proc.ad)))
            for proc in ([] if job in self._pending else procs_of(job))
        ]

    def pending(self, pool: str) -> Iterator[tuple[str, ClaimInUse]]:
        for job, (matched_in, nodes) in self._pending.items():
            if matched_in == pool:
                yield from ((job.submitter, node.claim) for node in nodes)

    def take(self, matches: list[Match], pool: str) -> None:
        """Take the claims for parallel jobs out of the matches, and request them."""
        wanted: dict[AutoCluster, list[_Node]] = {}
        for match in matches:
            others = []
            for id, claim in match.claims:
                autocluster = self._queue.state.autoclusters.get(id)
                if autocluster and autocluster.is_parallel:
                    wanted.setdefault(autocluster, []).append(_Node(match, claim))
                else:
                    others.append((id, claim))
            match.claims = others
        for autocluster, nodes in wanted.items():
            job = autocluster.first()
            nodes.sort(key=lambda node: node.claim.node)
            procs = proc_of_each_node(job)
            is_wanted = job not in self._pending and len(nodes) == len(procs)
            if is_wanted and (owner := self._claims.account_or_hold(job)):
                self._pending[job] = pool, nodes
                self._tasks.start_soon(self._claim_all, autocluster, procs, owner)
            else:
                self._reschedule()

    async def _claim_all(self, autocluster: AutoCluster, procs: list[Job], owner: Account) -> None:
        job, granted = procs[0], dict[int, ClaimInfo]()
        pool, nodes = self._pending[job]
        schedd, submitter = self._config.text("SCHEDD_NAME"), autocluster.submitter

        async def claim_on(match: Match, numbers: list[int]) -> None:
            try:
                address = Address.parse(match.address)
                with trio.fail_after(2 * CONNECT_TIMEOUT):
                    async with self._connections.dial(address, match.capability) as startd:
                        for n in numbers:
                            proc, limits = procs[n], nodes[n].claim.concurrency_limits
                            request = RequestClaim(proc.id, proc.ad, schedd, submitter, limits)
                            answer = await startd.call(request)
                            terms = owner, submitter, limits, self._host.now(), pool
                            granted[n] = ClaimInfo(answer.claim, answer.slot, address, *terms)
                self.avoided.discard(match.slot)
            except (MinicondorError, trio.TooSlowError) as error:
                self._host.log.info(f"cannot claim {match.slot}: {str(error) or 'no answer'}")
                self._tasks.start_soon(self._reschedule_after, self.avoided.add(match.slot))

        by_slot: dict[str, list[int]] = {}
        for number, node in enumerate(nodes):
            by_slot.setdefault(node.match.slot, []).append(number)
        async with trio.open_nursery() as requests:
            for numbers in by_slot.values():
                requests.start_soon(claim_on, nodes[numbers[0]].match, numbers)
        del self._pending[job]
        self._start_or_release(autocluster, [granted[n] for n in sorted(granted)], len(nodes))
        self._reschedule()

    def _start_or_release(
        self, autocluster: AutoCluster, granted: list[ClaimInfo], wanted: int
    ) -> None:
        """With no checkpoint, so the claims and the run are committed together."""
        claims = self._claims
        drivers = [
            claims.add(it, None) for it in granted if claims.is_usable_id(it.capability.subject)
        ]
        # An edit, a hold or a removal has emptied the autocluster.
        if len(drivers) == wanted and autocluster.jobs and not claims.is_closing:
            job, ids = autocluster.first(), tuple(driver.claim.id for driver in drivers)
            lease = min(lease_duration(job.ad, self._config, info.slot) for info in granted)
            self._queue.apply(events.AssignClaims(job.id, ids, lease))
        for driver in drivers:
            self._queue.apply(events.RetireClaim(driver.claim.id))
            driver.extend_lease()

    async def _reschedule_after(self, seconds: float) -> None:
        await trio.sleep(seconds)
        self._reschedule()
