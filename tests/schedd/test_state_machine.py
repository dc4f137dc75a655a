"""The schedd's state machine under any sequence of events, with no daemon, clock or disk.

A plain dictionary plays the database. It hears only the effects, so if a change were ever made
without being saved, counted or logged, it would differ from the state.
"""

import itertools
from collections import Counter, defaultdict

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from minicondor.classad import ClassAd, ExprTree, World
from minicondor.config import Config
from minicondor.daemons.schedd.state import effects, events
from minicondor.daemons.schedd.state.deferrals import Deferrals
from minicondor.daemons.schedd.state.materialization import materialize
from minicondor.daemons.schedd.state.policy import Policy
from minicondor.daemons.schedd.state.queue_state import QueueState
from minicondor.daemons.schedd.state.records import ClaimInfo, Cluster, JobCounts
from minicondor.daemons.schedd.state.transitions import JOB_TABLE, apply
from minicondor.model.accounts import Account
from minicondor.model.jobs import JobId, JobStatus
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level
from minicondor.wire.address import Address
from minicondor.wire.runs import Evicted, Exited, Failed, Milestone, Note, RunEnded, Stop

TRAITS = st.lists(
    st.sampled_from(
        [
            ("JobStatus", "5"),
            ("JobMaterializeLimit", "2"),
            ("JobMaterializeMaxIdle", "1"),
            ("LeaveJobInQueue", "true"),
            ("OnExitRemove", "ExitCode =?= 0"),
            ("OnExitHold", "ExitBySignal"),
            ("PeriodicHold", "NumJobStarts > 1"),
            ("PeriodicRelease", "true"),
            ("PeriodicRemove", "NumHolds > 1"),
            ("PeriodicVacate", "true"),
            ("OtherJobRemoveRequirements", '"true"'),
            ("NextJobStartDelay", "30"),
            ("DeferralTime", "1400"),
            ("Args", '"$$(Missing)"'),
        ]
    ),
    max_size=3,
)
JOB_EVENTS = st.sampled_from(
    [
        lambda id: events.Hold(id, "why", 1),
        lambda id: events.Hold(id, "why", 3, by_policy=True),
        lambda id: events.Release(id, "why"),
        lambda id: events.Remove(id, "why"),
        lambda id: events.Remove(id, "why", whole_cluster=True),
        lambda id: events.Edit(id, ClassAd({"JobPrio": id.proc, "LeaveJobInQueue": False})),
        lambda id: events.Edit(id, ClassAd({"AccountingGroup": "physics.ann"})),
        lambda id: events.InputsSpooled(id, 0, "log"),
        lambda id: events.OutputsRetrieved(id, 0),
        lambda id: events.Vacate(id, Stop.HARD),
        *(events.Vacate, events.ForceRemove, events.Suspend, events.Continue, events.CheckPolicy),
    ]
)
CLAIM_EVENTS = st.sampled_from(
    [
        lambda id: events.Disconnected(id, "why"),
        lambda id: events.Reconnected(id, "where"),
        lambda id: events.ClaimEnded(id, "why"),
        lambda id: events.StopRun(id, Stop.SOFT),
        *(events.LeaseRenewed, events.RetireClaim, events.WithdrawNext, events.NextDropped),
    ]
)
ENDINGS = st.sampled_from(
    [Exited(0), Exited(1), Exited(None, 9), Evicted("why"), Failed(12, 2, "why")]
)
MILESTONES = st.lists(st.sampled_from(Milestone), max_size=3)
PICK = st.integers(0, 50)
ARROWS = {(source, row.target) for row in JOB_TABLE for source in row.sources}


def run_row(claim):
    if not (run := claim.run):
        return None
    shared = run.id, run.orders, run.executed, run.postponed, run.report
    ahead = claim.next_run and (claim.next_run.id, claim.next_run.orders, claim.next_run.postponed)
    return repr((*shared, claim.seen, claim.disconnected, ahead))


class Schedd(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now = 1000.0
        world = World(lambda: self.now, lambda: 0.5)
        self.state = QueueState(world, Policy(Config(), world), "<127.0.0.1:1>")
        self.numbers = itertools.count(1)
        self.ids, self.claim_ids = [], []
        self.saved_jobs, self.saved_runs, self.history = {}, {}, {}
        self.logs, self.statuses = defaultdict(list), {}

    def apply(self, event):
        self.perform(apply(self.state, event))

    def perform(self, results):
        for effect in results:
            match effect:
                case effects.ReportBug():
                    raise effect.error
                case effects.SaveJob():
                    assert effect.id not in self.history
                    self.saved_jobs[effect.id] = effect.ad.printOld()
                    self.statuses.setdefault(effect.id, effect.ad["JobStatus"])
                case effects.ArchiveJob(job):
                    del self.saved_jobs[job.id]
                    self.history[job.id] = job.status
                case effects.InsertClaim(claim) | effects.SaveRun(claim):
                    self.saved_runs[claim.id] = run_row(claim)
                case effects.DeleteClaim(claim):
                    del self.saved_runs[claim.id]
                case effects.LogEvent():
                    self.logs[effect.id].append(type(effect.event).__name__)
                case effects.StatusChanged(id, old, new):
                    assert (old, new) in ARROWS and self.statuses[id] == old
                    self.statuses[id] = new

    @property
    def jobs(self):
        return [job for cluster in self.state.clusters.values() for job in cluster.jobs.values()]

    @property
    def busy(self):
        return [claim for claim in self.state.claims.values() if claim.run]

    @rule(traits=TRAITS, size=st.integers(1, 3))
    def submit(self, traits, size):
        shared = ClassAd({"Owner": "ann", "User": "ann@lab", "JobUniverse": 5, "JobStatus": 1})
        shared.update({name: ExprTree(text) for name, text in traits})
        cluster, counts, results = Cluster(next(self.numbers), shared), JobCounts(), []
        cluster.unmaterialized += (ClassAd({"ProcId": n}).chained_to(shared) for n in range(size))
        jobs = materialize(cluster, counts, "here", results)
        self.perform(results)
        self.apply(events.AddCluster(cluster, counts))
        self.apply(events.IndexJobs([job.id for job in jobs]))
        self.ids += (JobId(cluster.id, proc) for proc in range(size))

    @precondition(lambda self: self.ids)
    @rule(pick=PICK, new_claims=st.integers(0, 2))
    def assign(self, pick, new_claims):
        ids = [self.add_claim() for _ in range(new_claims)] or list(self.state.claims)[:1]
        waiting = [job.id for job in self.jobs if job.autocluster] * 3 + self.ids
        if ids:
            self.apply(events.AssignClaims(waiting[pick % len(waiting)], tuple(ids), 60))

    @precondition(lambda self: self.busy and self.state.autoclusters)
    @rule(pick=PICK)
    def send_ahead(self, pick):
        waiting, claim = (
            [job for job in self.jobs if job.autocluster],
            self.busy[pick % len(self.busy)],
        )
        before = (job := waiting[pick % len(waiting)]).ad.printOld()
        self.apply(events.SendAhead(claim.id, job.id, 60))
        assert job.status is JobStatus.IDLE and job.ad.printOld() == before

    def add_claim(self):
        capability = Capability(Level.CLAIM, f"c{next(self.numbers)}", Secret(b""))
        slot, ann = ClassAd({"Name": "slot1", "Cpus": 1}), Account("ann", 1, 1)
        startd = Address.parse("127.0.0.1:2")
        self.apply(events.AddClaim(ClaimInfo(capability, slot, startd, ann, "ann@lab", "", 0)))
        self.claim_ids.append(capability.subject)
        return capability.subject

    @precondition(lambda self: self.ids)
    @rule(pick=PICK, event=JOB_EVENTS)
    def act(self, pick, event):
        ids = [job.id for job in self.jobs if job.run] * 3 + self.ids
        self.apply(event(ids[pick % len(ids)]))

    @precondition(lambda self: self.claim_ids)
    @rule(pick=PICK, event=CLAIM_EVENTS)
    def claim_changes(self, pick, event):
        self.apply(event(self.claim_ids[pick % len(self.claim_ids)]))

    @precondition(lambda self: self.busy)
    @rule(pick=PICK, milestones=MILESTONES, ending=st.none() | ENDINGS, times=st.integers(1, 2))
    def starter_reports(self, pick, milestones, ending, times):
        claim = self.busy[pick % len(self.busy)]
        notes = [Note(n, each, self.now) for n, each in enumerate(milestones, claim.seen + 1)]
        event = events.RunProgressed(claim.id, notes)
        if ending:
            report = RunEnded(claim.run.id, ending, ClassAd(), notes, next_began=pick % 3 != 1)
            event = events.RunFinished(claim.id, report)
        self.apply(event)
        if times == 2:
            assert apply(self.state, event) == [], "a report that comes twice counts once"

    @rule(seconds=st.sampled_from([1, 200]))
    def time_passes(self, seconds):
        self.now += seconds
        self.apply(events.DeferralsDue())
        self.apply(events.SignificantAttributes([f"Read{seconds}"]))

    @invariant()
    def everything_is_saved(self):
        queued = {job.id: job.ad.printOld() for job in self.jobs}
        assert queued == self.saved_jobs
        assert {id: run_row(claim) for id, claim in self.state.claims.items()} == self.saved_runs

    @invariant()
    def counts_and_indexes_agree_with_the_jobs(self):
        state, jobs = self.state, self.jobs
        assert state.counts == Counter((j.owner, j.submitter, j.status, 5) for j in jobs)
        for cluster in state.clusters.values():
            waiting = [job.status in (1, 5) for job in cluster.jobs.values()]
            assert waiting and cluster.idle == sum(waiting)
        indexed = {id for autocluster in state.autoclusters.values() for id in autocluster.jobs}
        for job in jobs:
            assert job.ad["JobStatus"] == job.status == self.statuses[job.id]
            if job.status is not JobStatus.IDLE or job.run:
                assert job.id not in indexed
            else:
                assert job.id in indexed or state.deferrals.next_time > self.now - 200
        assert indexed == {job.id for job in jobs if job.autocluster}
        in_order = sorted(state.autoclusters.values(), key=lambda a: (a.submitter, a.position()))
        indexes = sorted(state.autoclusters.by_submitter.items())
        assert [each for _, index in indexes for each in index.matchable()] == in_order

    @invariant()
    def a_job_has_one_run_and_only_a_running_job_may_keep_it(self):
        for job in self.jobs:
            claims = [claim for claim in self.busy if claim.run.id.job == job.id]
            ahead = [each for each in self.busy if each.next_run and each.next_run.id.job == job.id]
            assert set(claims + ahead) == set(job.run.claims if job.run else ())
            assert job.run or not job.is_active
            if ahead:
                assert not (claims or job.is_active)
                assert job.status is JobStatus.IDLE or job.run.is_withdrawn
            elif job.run and not job.is_active:
                assert job.run.orders.stop and job.status is not JobStatus.COMPLETED
            assert not self.state.may_leave(job)

    @invariant()
    def a_job_waits_only_behind_a_run(self):
        with_next = {claim for claim in self.state.claims.values() if claim.next_run}
        assert with_next == set(self.state.claims_with_next) <= set(self.busy)

    @invariant()
    def a_log_ends_once_and_as_the_job_did(self):
        for id, status in self.history.items():
            ends = [name for name in self.logs[id] if name in ("Terminated", "Aborted")]
            assert ends == ["Terminated" if status is JobStatus.COMPLETED else "Aborted"]
            assert self.logs[id].count("Submitted") == 1


TestSchedd = Schedd.TestCase
TestSchedd.settings = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, stateful_step_count=40
)


def test_a_deferred_job_is_remembered_once_however_often_it_is_edited():
    deferrals = Deferrals()
    for due in range(10_000, 11_000):
        deferrals.add(JobId(1, 0), due)
    assert len(deferrals._heap) < 5
    assert list(deferrals.pop_due(10_998)) == []
    assert list(deferrals.pop_due(10_999)) == [JobId(1, 0)]
