"""A workload on a model of a pool: the real policy and accountant, but no daemon and no delay."""

import heapq
import itertools
import math
from collections import Counter, deque

from minicondor.config.loader import config_from_text

from ..negotiator.accountant import Accountant
from ..negotiator.policies.loading import PolicyFailed, PolicySource, describe_error, load_policy
from ..negotiator.policies.protocol import Claim, Job, Policy, Pool, Slot, Submitter
from ..negotiator.policies.runner import LOADING_TIMEOUT
from ..negotiator.policies.thread_runner import PolicyThread
from .workload import Start, Workload, WorkloadJob

IDLE_INTERVAL = 60.0
IDLE_TIMEOUT = 86400.0
"""A policy that leaves an empty pool idle is asked again at intervals, for this long."""
MAX_PREEMPTIONS_PER_JOB = 100


def run_on_model(workload: Workload, source: PolicySource) -> list[Start]:
    """Raises PolicyFailed."""
    thread = PolicyThread()
    try:
        model = _Model(workload, thread.call(lambda: load_policy(source), LOADING_TIMEOUT))
        return thread.call(model.run, model.timeout, progress=lambda: model.cycles)
    finally:
        thread.stop()


class _Model:
    def __init__(self, workload: Workload, policy: Policy) -> None:
        config = config_from_text("")
        self.cycles = 0
        self.timeout = config.real("NEGOTIATOR_POLICY_TIMEOUT")
        self._policy = policy
        self._accountant = Accountant(config)
        self._factor = config.real("DEFAULT_PRIO_FACTOR")
        self._slots = [
            Slot(f"slot1@worker{number}", *size, *size, attributes={"Machine": f"worker{number}"})
            for number, size in enumerate(workload.hosts, 1)
        ]
        self._suitable: dict[tuple[int, int], tuple[Slot, ...]] = {}
        self._submitters: dict[str, Submitter] = {}
        self._job_counts = Counter[str]()
        self._half_life = config.real("PRIORITY_HALFLIFE")
        self._coming = deque(workload.jobs)
        self._waiting: dict[Job, WorkloadJob] = {}
        self._running: dict[Claim, tuple[Job, WorkloadJob]] = {}
        self._ends: list[tuple[float, int, Claim]] = []
        self._serials = itertools.count()
        self._starts: list[Start] = []
        self._preemptions_left = MAX_PREEMPTIONS_PER_JOB * len(workload.jobs)
        self._now = 0.0

    def run(self) -> list[Start]:
        last_event = 0.0
        while self._coming or self._waiting or self._running:
            self._take_events()
            self._accrue()
            has_preempted = bool(self._waiting) and self._negotiate()
            self._note_usage()
            following = min(
                self._coming[0].submitted if self._coming else math.inf,
                self._ends[0][0] if self._ends else math.inf,
                self._now + 1 if has_preempted else math.inf,
            )
            if following < math.inf:
                self._now = last_event = following
            elif (now := self._now + IDLE_INTERVAL) < last_event + IDLE_TIMEOUT:
                self._now = now
            else:
                raise PolicyFailed(f"it leaves {len(self._waiting)} jobs waiting in an empty pool")
        return self._starts

    def _take_events(self) -> None:
        while self._ends and self._ends[0][0] <= self._now:
            claim = heapq.heappop(self._ends)[2]
            if running := self._running.pop(claim, None):
                self._starts.append(Start(running[1], claim.started))
                claim.slot.claims.remove(claim)
                claim.slot.free_cpus += claim.cpus
                claim.slot.free_memory += claim.memory
                claim.submitter.cpus -= claim.cpus
                self._job_counts[claim.submitter.name] -= 1
        while self._coming and self._coming[0].submitted <= self._now:
            self._queue(self._coming.popleft())

    def _queue(self, job: WorkloadJob) -> None:
        submitter = self._submitters.setdefault(job.user, Submitter(job.user))
        self._job_counts[job.user] += 1
        if (size := (job.cpus, job.memory)) not in self._suitable:
            large = (s for s in self._slots if s.cpus >= job.cpus and s.memory >= job.memory)
            self._suitable[size] = tuple(large)
        shown = Job(submitter, *size, job.submitted, job.time_limit, self._suitable[size])
        self._waiting[shown] = job

    def _accrue(self) -> None:
        """A user with no jobs is left out, and catches up on return."""
        for name, submitter in self._submitters.items():
            account = self._accountant.account(name, self._now)
            account.accrue(self._now, self._half_life)
            submitter.priority = account.real_priority * self._factor
            submitter.usage = account.total_usage

    def _note_usage(self) -> None:
        for name, submitter in list(self._submitters.items()):
            self._accountant.accounts[name].in_use = submitter.cpus
            if not self._job_counts[name]:
                del self._submitters[name]

    def _negotiate(self) -> bool:
        """Whether a job was preempted."""
        self.cycles += 1
        pool = Pool(self._now, self._slots[:], list(self._submitters.values()), self._waiting)
        try:
            self._policy.negotiate(pool)
        except (Exception, SystemExit) as error:
            raise PolicyFailed(describe_error(error)) from None
        for shown, claim, _ in pool.decisions:
            job = self._waiting.pop(shown)
            self._running[claim], claim.is_evictable = (shown, job), True
            heapq.heappush(self._ends, (self._now + job.runtime, next(self._serials), claim))
        if evicted := [self._running.pop(victim) for *_, victim in pool.decisions if victim]:
            everything = [*evicted, *self._waiting.items()]
            self._waiting = dict(sorted(everything, key=lambda each: each[0].submitted))
            self._preemptions_left -= len(evicted)
            if self._preemptions_left < 0:
                raise PolicyFailed("its jobs preempt each other without end")
        return bool(evicted)
