"""Claim reuse: choosing the next job for a free claim, without the negotiator."""

import itertools
from collections.abc import Callable
from weakref import WeakKeyDictionary

import trio

from minicondor.config import Config
from minicondor.model.slots import allocate, is_worth_reusing, resources_of
from minicondor.wire.negotiation import Recall

from ...host.interface import Host
from ..job_queue import JobQueue
from ..state import events
from ..state.autoclusters import AutoCluster
from ..state.records import Claim, Job

MAX_CANDIDATES = 64
"""How many autoclusters a free claim tries, before that of its last job."""


class ClaimReuse:
    def __init__(
        self, host: Host, config: Config, queue: JobQueue, is_closing: Callable[[], bool]
    ) -> None:
        self._host = host
        self._queue = queue
        self._autoclusters = queue.state.autoclusters
        self._is_closing = is_closing
        self._worklife = config.real("CLAIM_WORKLIFE")
        self._linger = config.real("CLAIM_LINGER")
        self._recalls: dict[str, dict[str, list[Recall]]] = {}
        """By pool, and then by claim."""
        self._answers = WeakKeyDictionary[Claim, tuple[int, dict[int, bool]]]()
        """Which autoclusters fit each claim, and in which second. Only the time of day could
        change an answer, and it counts in seconds."""

    @property
    def has_recalls(self) -> bool:
        return any(self._recalls.values())

    def recall(self, pool: str, recalls: list[Recall]) -> None:
        """The negotiator wants some claims back, for a user or a job that reuse would starve."""
        self._recalls[pool] = {}
        for recall in recalls:
            for id in recall.claims:
                self._recalls[pool].setdefault(id, []).append(recall)

    async def next_job(self, claim: Claim) -> Job | None:
        """None if the claim should be released. There is no checkpoint if a job is waiting."""
        await self._queue.indexed()
        if self._is_recalled(claim) or not self._is_usable(claim):
            return None
        if job := self._waiting_job(claim):
            return job
        self._take_back_a_job(claim)
        # Workflows submit a job as the last one ends. A different job gets a fresh match.
        with trio.move_on_after(self._linger):
            await self._queue.jobs_arrived.until(self._has_demand)
        return self._job_like_last(claim) if self._is_usable(claim) else None

    def job_after(self, claim: Claim) -> Job | None:
        """The job to send ahead to a busy claim."""
        may_be_recalled = claim.id in self._recalls.get(claim.info.pool, ())
        if may_be_recalled or not (self._queue.may_send_ahead and self._is_usable(claim)):
            return None
        return self._waiting_job(claim) if claim.run else None

    def _take_back_a_job(self, free: Claim) -> None:
        """A job that waits behind another's run goes to the claim that is free first."""
        for busy in self._queue.state.claims_with_next:
            is_waiting = busy.next_run and not busy.next_run.is_withdrawn
            if is_waiting and busy.info.submitter == free.info.submitter:
                self._queue.apply(events.WithdrawNext(busy.id))
                return

    def _waiting_job(self, claim: Claim) -> Job | None:
        if index := self._autoclusters.by_submitter.get(claim.info.submitter):
            for autocluster in itertools.islice(index.matchable(), MAX_CANDIDATES):
                if self._fits(claim, autocluster):
                    return autocluster.first()
        return self._job_like_last(claim)

    def _job_like_last(self, claim: Claim) -> Job | None:
        same = self._autoclusters.with_signature(claim.last_signature)
        return same.first() if same and self._fits(claim, same) else None

    def _has_demand(self) -> bool:
        indexes = self._autoclusters.by_submitter.values()
        return bool(self._autoclusters.local) or any(next(i.matchable(), None) for i in indexes)

    def _is_recalled(self, claim: Claim) -> bool:
        if claim.last_signature:
            for recall in self._recalls.get(claim.info.pool, {}).pop(claim.id, ()):
                if recall.count > 0:
                    recall.count -= 1
                    return True
        return False

    def _is_usable(self, claim: Claim) -> bool:
        age = self._host.now() - claim.info.since
        too_old = claim.last_signature and 0 <= self._worklife <= age
        return bool(claim.info.startd) and not (claim.is_retired or too_old or self._is_closing())

    def _fits(self, claim: Claim, autocluster: AutoCluster) -> bool:
        second, answers = self._answers.get(claim, (0, {}))
        if second != (now := int(self._host.now())):
            self._answers[claim] = now, (answers := {})
        if autocluster.id not in answers:
            answers[autocluster.id] = self._matches(claim, autocluster)
        return answers[autocluster.id]

    def _matches(self, claim: Claim, autocluster: AutoCluster) -> bool:
        job, slot = autocluster.first(), claim.info.slot
        if (
            not autocluster.can_be_matched
            or autocluster.is_parallel
            or job.owner != claim.info.owner.name
            or job.ad.text("ConcurrencyLimits", "", target=slot) != claim.info.concurrency_limits
            or not slot.symmetricMatch(job.ad, world=self._host.world)
            or (taken := allocate(job.ad, slot)) is None
        ):
            return False
        exact = is_worth_reusing(taken.amounts, resources_of(slot))
        return exact or not slot.boolean("DynamicSlot", False)
