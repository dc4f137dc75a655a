"""Answering a schedd that asks for a slot: at once if it is free, or after its job has left."""

import contextlib
from typing import Any

from minicondor.config import Config
from minicondor.model.numbers import clamp
from minicondor.model.slots import allocate
from minicondor.security.identities import Trust, trust_in
from minicondor.wire.claims import ClaimGranted, RequestClaim
from minicondor.wire.message import Cause, Refused

from ..host.interface import Host
from ..rpc.session import Exchange
from ..service.advertiser import Advertiser
from .claim_ids import parse_match
from .claim_manager import ClaimManager
from .job_users import account_for, slot_uids
from .machine import LiveClaim, Machine
from .slot_types import Slot
from .state.events import PreemptionChanged
from .state.records import Claim, ClaimRecord, PreemptingClaim


class ClaimRequests:
    def __init__(
        self,
        host: Host,
        config: Config,
        machine: Machine,
        claims: ClaimManager,
        advertiser: Advertiser,
    ) -> None:
        slot_uids(config)  # raises now on a bad range, and not at the first claim that needs it
        self._host = host
        self._config = config
        self._machine = machine
        self._claims = claims
        self._advertiser = advertiser

    async def grant(self, request: RequestClaim, schedd: Exchange[Any]) -> ClaimGranted:
        slot_id, occupant, identity = parse_match(schedd.peer.name)
        trust = trust_in(identity, self._config)
        if trust is Trust.NOBODY and not self._config.boolean("STARTD_TAKES_GUESTS"):
            raise Refused(Cause.PERMISSION, "STARTD_TAKES_GUESTS is false on this host")
        self._machine.measure()
        self._advertiser.refresh()
        if not (slot := self._machine.slots.get(slot_id)):
            raise Refused(Cause.UNAVAILABLE, f"there is no slot{slot_id} any more")
        if victim := self._machine.claims.get(occupant):
            claim = await self._preempt(victim, slot, request, trust)
        elif reason := self._machine.limits.reason:
            raise Refused(Cause.UNAVAILABLE, f"this host takes no more jobs: {reason}")
        else:
            claim = self._create_claim(slot, request, trust)
            self._machine.limits.count_grant()
        claim_id = self._machine.claim_ids.claim(claim.record.id)
        return ClaimGranted(claim_id, self._machine.claimed_ad(claim))

    async def _preempt(
        self, victim: LiveClaim, slot: Slot, request: RequestClaim, trust: Trust
    ) -> Claim:
        """If the schedd stops waiting, the preemption is called off."""
        ad, job, world = self._machine.claimed_ad(victim), request.ad, self._host.world
        gain = ad.real("Rank", 0, target=job, world=world) - ad.real("CurrentRank", 0)
        if (
            victim.preempting
            or gain < 0
            or not (allocate(job, ad) and ad.symmetricMatch(job, world=world))
        ):
            raise Refused(Cause.UNAVAILABLE, f"job {request.job} can no longer preempt this slot")
        cause = "a job that the machine ranks higher" if gain else "a user with a better priority"
        successor = None

        def take_over() -> None:
            nonlocal successor
            with contextlib.suppress(Refused):
                successor = self._create_claim(slot, request, trust)

        victim.on_end = take_over
        preempting = PreemptingClaim(request.submitter, f"preempted by {cause}")
        self._claims.handle(victim, PreemptionChanged(preempting))
        try:
            await victim.changed.until(lambda: victim.record.id not in self._machine.claims)
        finally:
            victim.on_end = None
            self._claims.handle(victim, PreemptionChanged(None))
        return successor or self._create_claim(slot, request, trust)

    def _create_claim(self, slot: Slot, request: RequestClaim, trust: Trust) -> Claim:
        """Claim a static slot, or split a dynamic slot off a partitionable one."""
        machine, job, now, world = self._machine, request.ad, self._host.now(), self._host.world
        ad, plan = machine.free_ad(slot), slot.plan
        allocation = allocate(job, ad) if machine.is_free(slot) else None
        if not (allocation and ad.symmetricMatch(job, world=world)):
            raise Refused(Cause.UNAVAILABLE, f"job {request.job} no longer fits the slot")
        dynamic_id = machine.claims.on_slot[plan.id].lowest_free_id() if plan.partitionable else 0
        name, user = f"SLOT{plan.id}_{dynamic_id}".removesuffix("_0"), job.text("User", "")
        busy = self._claims.uids_in_use
        id = self._host.random.randbytes(6).hex()
        record = ClaimRecord(
            id=id,
            slot_id=plan.id,
            dynamic_id=dynamic_id,
            allocation=allocation if plan.partitionable else machine.free_allocation(slot),
            account=account_for(self._host, self._config, user, trust, name, busy),
            user=user,
            submitter=request.submitter,
            schedd=request.schedd,
            since=now,
            concurrency_limits=request.concurrency_limits,
            rank=clamp(ad.real("Rank", 0, target=job, world=world)),
            admission=machine.start_rule_hash(slot),
            starter=self._claims.starters.choose_starter(id, (request.schedd, user, trust)),
            drain=machine.drain_admitting_jobs,
        )
        amounts = record.allocation.amounts
        if self._config.boolean("ASSIGN_CPU_AFFINITY"):
            record.cores = machine.claims.free_cores(amounts.get("Cpus", 1))
        self._host.log.info(f"claim {record.id} granted to {record.user}: {amounts}")
        return self._claims.add(record)
