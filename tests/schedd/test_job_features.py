"""Cron, retries with larger requests, no-op jobs and the counts of runs, in the state machine."""

import datetime

import pytest

from minicondor.classad import ClassAd, ExprTree, World
from minicondor.config import Config
from minicondor.daemons.schedd.state import effects, events
from minicondor.daemons.schedd.state.materialization import materialize
from minicondor.daemons.schedd.state.policy import Policy
from minicondor.daemons.schedd.state.queue_state import QueueState
from minicondor.daemons.schedd.state.records import ClaimInfo, Cluster, JobCounts
from minicondor.daemons.schedd.state.transitions import apply
from minicondor.daemons.schedd.store.job_logs import event_text
from minicondor.eventlog.fields import read_fields
from minicondor.model.accounts import Account
from minicondor.model.crontab import Crontab
from minicondor.model.jobs import JobStatus
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level
from minicondor.wire.runs import Evicted, Exited, Failed, Milestone, Note, RunEnded

OUT_OF_MEMORY = Failed(34, 102, "too much")


def at(text):
    return int(datetime.datetime.fromisoformat(text).timestamp())


class Queue:
    """One cluster, and a claim for each run of its first job."""

    def __init__(self, count=1, **attributes):
        self.now, self.log, self.runs = at("2027-03-01 10:07"), [], 0
        world = World(lambda: self.now, lambda: 0.5)
        self.state = QueueState(world, Policy(Config(), world), "<127.0.0.1:1>")
        shared = ClassAd({"JobStatus": 1, "JobUniverse": 5, "Owner": "ann", "QDate": self.now})
        shared.update({name: ExprTree(str(text)) for name, text in attributes.items()})
        cluster, counts = Cluster(1, shared), JobCounts()
        cluster.unmaterialized += (ClassAd({"ProcId": n}).chained_to(shared) for n in range(count))
        jobs = materialize(cluster, counts, "", [])
        self.job, self.ad = jobs[0], jobs[0].ad
        self.apply(events.AddCluster(cluster, counts))
        self.apply(events.IndexJobs([job.id for job in jobs]))

    def apply(self, event):
        for effect in apply(self.state, event):
            if isinstance(effect, effects.ReportBug):
                raise effect.error
            if isinstance(effect, effects.LogEvent):
                self.log.append(event_text(effect, self.now))

    def wait(self, seconds):
        self.now += seconds
        self.apply(events.DeferralsDue())

    def start(self, **slot):
        self.runs += 1
        self.claim, self.notes = str(self.runs), 0
        slot = ClassAd(
            {"Name": f"slot{self.runs}", "Memory": self.ad.get("RequestMemory", 1), **slot}
        )
        capability = Capability(Level.CLAIM, self.claim, Secret(b"x"))
        owner = Account("ann", 1000, 1000, "/")
        self.apply(events.AddClaim(ClaimInfo(capability, slot, None, owner, "ann", "", self.now)))
        self.apply(events.AssignClaims(self.job.id, (self.claim,), 100))
        assert self.job.status is JobStatus.RUNNING

    def note(self, milestone, after=0, text="", **attributes):
        self.now, self.notes = self.now + after, self.notes + 1
        note = Note(self.notes, milestone, self.now, ClassAd(attributes), text)
        self.apply(events.RunProgressed(self.claim, [note]))

    def end(self, ending, after=0, **attributes):
        self.now += after
        report = RunEnded(self.job.run.id, ending, ClassAd(attributes))
        self.apply(events.RunFinished(self.claim, report))

    def values(self, names):
        return [self.ad.get(name) for name in names.split()]


@pytest.mark.parametrize(
    "fields, expected",
    [
        ({"CronMinute": "*/15"}, "2027-03-01 10:15"),
        ({"CronMinute": 7}, "2027-03-01 11:07"),
        ({"CronMinute": "5, 50-59/3", "CronHour": "2"}, "2027-03-02 02:05"),
        ({"CronMinute": 0, "CronHour": 0, "CronDayOfWeek": 7}, "2027-03-07 00:00"),
        ({"CronHour": 0, "CronDayOfWeek": 5, "CronDayOfMonth": 3}, "2027-03-03 00:00"),
        ({"CronHour": 0, "CronDayOfWeek": 2, "CronDayOfMonth": 3}, "2027-03-02 00:00"),
        ({"CronMonth": 2, "CronDayOfMonth": 29}, "2028-02-29 00:00"),
    ],
)
def test_next_cron_time(fields, expected):
    assert Crontab.of(ClassAd(fields)).next_time(at("2027-03-01 10:07")) == at(expected)


def test_a_cron_job_is_scheduled_again_after_each_run_and_release():
    queue = Queue(CronMinute='"30"', DeferralWindow=0, DeferralPrepTime=60, OnExitRemove="false")
    assert queue.ad["DeferralTime"] == at("2027-03-01 10:30") and not queue.job.autocluster
    queue.wait(22 * 60)
    queue.start()
    queue.end(Exited(0), after=61)
    assert queue.ad["DeferralTime"] == at("2027-03-01 11:30")
    queue.apply(events.Hold(queue.job.id, "", 1))
    queue.wait(7200)
    queue.apply(events.Release(queue.job.id, ""))
    assert queue.ad["DeferralTime"] == at("2027-03-01 13:30")
    queue.apply(events.Edit(queue.job.id, ClassAd({"CronMinute": "61"})))
    assert queue.values("JobStatus HoldReasonCode") == [5, 25]


@pytest.mark.parametrize(
    "attributes, requests",
    [
        ({}, [100]),
        ({"RetryRequestMemory": "{200, 900}"}, [100, 200, 900]),
        ({"RetryRequestMemoryMax": 300}, [100, 300]),
        ({"RetryRequestMemoryIncrease": 50}, [100, 150]),
        ({"RetryRequestMemoryIncrease": 80, "RetryRequestMemoryMax": 200}, [100, 180, 200]),
        (
            {"RetryRequestMemoryIncrease": "RequestMemory * 4", "RetryRequestMemoryMax": 1600},
            [100, 400, 1600],
        ),
    ],
)
def test_a_job_is_held_only_at_its_last_memory_request(attributes, requests):
    queue, asked = Queue(RequestMemory=100, **attributes), []
    while queue.job.status is JobStatus.IDLE:
        asked.append(queue.ad["RequestMemory"])
        queue.start()
        queue.note(Milestone.EXECUTING)
        queue.end(OUT_OF_MEMORY)
    assert asked == requests
    assert dict(queue.ad["NumHoldsByReason"]) == {"JobOutOfResources": 1}
    assert queue.ad.get("NumVacates", 0) == len(requests) - 1


def test_a_missing_input_plugin_gets_one_more_try_after_a_pause():
    queue, failure = Queue(), Failed(13, -1001, "no plugin")
    queue.start()
    queue.end(failure)
    assert queue.values("JobStatus VacateReasonSubCode NumVacatesPreExecution") == [1, -1001, 1]
    assert read_fields(4, queue.log[-1].split(" ", 4)[4])["Reason"] == "no plugin"
    assert not queue.job.autocluster
    queue.wait(2)
    queue.start()
    queue.end(failure)
    assert queue.values("JobStatus HoldReasonCode HoldReasonSubCode") == [5, 13, -1001]


def test_noop_jobs_finish_without_a_slot():
    queue = Queue(3000, IsNoopJob="ProcId >= 0", NoopJobExitCode=3, JobMaterializeMaxIdle=1)
    assert not queue.state.clusters
    assert sum("return value 3" in event for event in queue.log) == 3000


def test_durations_and_transfer_counts():
    queue = Queue()
    queue.wait(7)
    queue.start()
    queue.note(Milestone.INPUT_STARTED, after=1)
    queue.note(Milestone.INPUT_FINISHED, after=2)
    queue.note(Milestone.EXECUTING, after=1)
    queue.note(Milestone.OUTPUT_STARTED, after=20)
    queue.note(Milestone.OUTPUT_FINISHED, after=5)
    queue.end(Exited(0), ActivationExecutionDuration=20)
    parts = "ActivationDuration ActivationSetupDuration ActivationTeardownDuration"
    assert queue.values(f"InitialWaitDuration {parts}") == [7, 29, 4, 5]
    counts = "NumInputTransferStarts NumOutputTransferStarts CumulativeTransferTime"
    assert queue.values(counts) == [1, 1, 7]


def test_time_up_to_a_checkpoint_is_committed():
    queue = Queue()
    queue.start()
    queue.note(Milestone.EXECUTING)
    queue.note(Milestone.CHECKPOINT_SAVED, after=10, text="in the spool", CheckpointNumber=0)
    assert "Checkpoint 0 is saved in the spool" in queue.log[-1]
    queue.apply(events.Vacate(queue.job.id))
    queue.end(Evicted(""), after=100)
    assert dict(queue.ad["NumVacatesByReason"]) == {"UserVacateJob": 1}
    queue.start()
    queue.end(Exited(0), after=5)
    assert queue.values("CommittedTime RemoteWallClockTime") == [15, 115]


def test_what_is_recorded_of_the_slots():
    queue = Queue(
        JobMachineAttrs='"Rack"',
        JobMachineAttrsHistoryLength=2,
        LastMatchListLength=1,
        UserLogExecuteEventAttrs='"Rack, Absent"',
        JobAdInformationAttrs='"RanOn, MATCH_EXP_RanOn"',
        RanOn='"rack $$(Rack) in $$(CondorScratchDir)"',
    )
    for rack in "abc":
        queue.start(Rack=rack)
        queue.note(Milestone.EXECUTING)
        executing, information, _ = queue.log[-1].split("...\n")
        queue.end(Evicted(""))
    names = "MachineAttrRack0 MachineAttrRack1 MachineAttrRack2 LastMatchName0"
    assert queue.values(names) == ["c", "b", None, "slot3"]
    assert '\tRack = "c"' in executing and "Absent" not in executing
    fields = read_fields(28, information)
    assert fields["MATCH_EXP_RanOn"] == "rack c in $$(CondorScratchDir)"
    assert fields["TriggerEventTypeName"] == "ULOG_EXECUTE"


@pytest.mark.parametrize("is_sending, status", [(False, JobStatus.HELD), (True, JobStatus.RUNNING)])
def test_the_allowed_execute_duration_ends_on_time_and_leaves_out_transfers(is_sending, status):
    queue = Queue(AllowedExecuteDuration=20)
    queue.start()
    queue.note(Milestone.EXECUTING, after=100)
    queue.note(Milestone.CHECKPOINT_SAVED, after=15)
    queue.wait(20)
    assert queue.job.status is JobStatus.RUNNING
    if is_sending:
        queue.note(Milestone.OUTPUT_STARTED)
    queue.wait(1)
    assert queue.job.status is status
