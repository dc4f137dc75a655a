"""Choosing the next job for a claim that is free, with no help from the negotiator."""

import trio

from minicondor.config import Config
from minicondor.model.slots import allot, is_worth_reusing, resources_of
from minicondor.wire.negotiation import Recall

from ..core.host import Host
from .claim import Claim
from .idle import Group
from .job import Job
from .queue import Queue


class Reuse:
    def __init__(self, host: Host, config: Config, queue: Queue) -> None:
        self._host = host
        self._idle = queue.idle
        self._worklife = config.real("CLAIM_WORKLIFE")
        self._linger = config.real("CLAIM_LINGER")
        self._recalls: dict[str, dict[str, list[Recall]]] = {}
        """By pool, and then by claim."""

    @property
    def is_giving_back(self) -> bool:
        return any(self._recalls.values())

    def recall(self, pool: str, recalls: list[Recall]) -> None:
        """The negotiator wants some claims back, for a user or a job that reuse would starve."""
        self._recalls[pool] = {}
        for recall in recalls:
            for id in recall.claims:
                self._recalls[pool].setdefault(id, []).append(recall)

    async def next_job(self, claim: Claim) -> Job | None:
        """None if the claim should be given up. There is no checkpoint if a job is waiting."""
        if claim.last_kind:
            for recall in self._recalls.get(claim.terms.pool, {}).pop(claim.id, ()):
                if recall.count > 0:
                    recall.count -= 1
                    return None
        if not self._is_usable(claim):
            return None
        for group in self._idle.in_order(claim.terms.submitter):
            if self._fitted_just_now(claim, group) or self._fits(claim, group):
                return group.first()
        # Workflows submit a job as the last one ends. A different job deserves a fresh match.
        with trio.move_on_after(self._linger):
            await self._idle.changed.until(lambda: self._idle.groups)
        for group in self._idle.in_order(claim.terms.submitter):
            if (
                group.kind == claim.last_kind
                and self._is_usable(claim)
                and self._fits(claim, group)
            ):
                return group.first()
        return None

    def _is_usable(self, claim: Claim) -> bool:
        worn_out = claim.last_kind and 0 <= self._worklife <= self._host.now() - claim.terms.since
        return bool(claim.terms.startd) and not (claim.is_spent or worn_out)

    def _fitted_just_now(self, claim: Claim, group: Group) -> bool:
        """Only the time of day could have changed the answer, and that counts in seconds."""
        return claim.last_fit == (group.number, int(self._host.now()))

    def _fits(self, claim: Claim, group: Group) -> bool:
        job, slot = group.first(), claim.terms.slot
        if (
            not group.can_be_matched
            or job.owner != claim.terms.owner.name
            or job.ad.text("ConcurrencyLimits", "", target=slot) != claim.terms.concurrency_limits
            or not slot.symmetricMatch(job.ad, world=self._host.world)
            or (taken := allot(job.ad, slot)) is None
        ):
            return False
        exact = is_worth_reusing(taken.amounts, resources_of(slot))
        if fits := exact or not slot.boolean("DynamicSlot", False):
            claim.last_fit = group.number, int(self._host.now())
        return fits
