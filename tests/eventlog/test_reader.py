import os
import pickle
import threading

import pytest

from minicondor.eventlog import events as ev
from minicondor.eventlog import file_watch
from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.reader import EventLogError, JobEventLog
from minicondor.eventlog.writer import append
from minicondor.model.jobs import JobId

WHEN = 1_800_000_000
ADDRESS = "<127.0.0.1:9618>"
RUN, TOTAL = ev.Usage(61.5, 2, 9864, 60), ev.Usage(90061, 4, 2**40, 61)
RESOURCES = (
    ev.Resource("Memory", 5, 1, 128),
    ev.Resource("Cpus", 0.25, 1, 1),
    ev.Resource("Disk", 23, 10**10, 10**12),
    ev.Resource("GPUs", None, 2, 2, "GPU-a,GPU-b"),
    ev.Resource("AVeryLongCustomResourceName", allocated=0),
    ev.Resource("TimeExecute", 7),
)


# Only HTCondor writes these three.
class ShadowException(ev.Event, frozen=True):
    code = 7
    message: str
    run: ev.Usage = ev.Usage()

    def lines(self) -> list[str]:
        return ["Shadow exception!", f"\t{self.message}", *self.run.byte_lines("Run")]


class PostScriptTerminated(ev.Event, frozen=True):
    code = 16
    exit: ev.Exit
    dag_node: str

    def lines(self) -> list[str]:
        return ["POST Script terminated.", self.exit.lines()[0], f"    DAG Node: {self.dag_node}"]


class PreSkipped(ev.Event, frozen=True):
    code = 34
    dag_node: str

    def lines(self) -> list[str]:
        return ["PRE script return value is PRE_SKIP value", f"    DAG Node: {self.dag_node}"]


EVERY_EVENT = [
    ev.Submitted(ADDRESS),
    ev.Submitted(ADDRESS, "A", "second try"),
    ev.Submitted(ADDRESS, notes="only notes"),
    ev.Executing(ADDRESS),
    ev.Executing(ADDRESS, "slot1_1@host", {"Cpus": 1, "CondorScratchDir": '/tmp/a "b"'}),
    ev.Evicted(RUN, RESOURCES),
    ev.Requeued(ev.Exit(1), "OnExitRemove evaluated to FALSE", RUN),
    ev.Requeued(ev.Exit(9, by_signal=True), "OnExitRemove evaluated to FALSE"),
    ev.Requeued(ev.Exit(0)),
    ev.Terminated(ev.Exit(0)),
    ev.Terminated(ev.Exit(7), RUN, TOTAL, RESOURCES, WHEN),
    ev.Terminated(ev.Exit(9, by_signal=True), RUN, TOTAL, RESOURCES[:2], WHEN),
    ev.Terminated(ev.Exit(11, by_signal=True, core_file="/tmp/core.1.0")),
    ev.NodeExecuting(2, ADDRESS, "slot1_1@host", {"Cpus": 1}),
    ev.NodeTerminated(2, ev.Exit(3), RUN),
    ev.GridResourceUp("batch slurm"),
    ev.GridResourceDown("batch slurm"),
    ev.GridSubmitted("batch slurm", "batch slurm 17"),
    ev.ImageSize(6652, 5, 4552),
    ShadowException("out of disk", RUN),
    ev.Generic("half way"),
    ev.Generic("..."),
    ev.Generic(""),
    ev.Aborted("via condor_rm (by user ann)"),
    ev.Aborted(),
    ev.Suspended(2),
    ev.Unsuspended(),
    ev.Held("exit code 6", 3, 6),
    ev.Held("", 1),
    ev.Held("Code 9 Subcode 9", 1),
    ev.Released("via condor_release (by user ann)"),
    PostScriptTerminated(ev.Exit(0), "A"),
    PostScriptTerminated(ev.Exit(9, by_signal=True), "A"),
    ev.RemoteError("slot1_4@host", "cannot open 'in'", 8, 2),
    ev.RemoteError("slot1_4@host", "disk is nearly full", critical=False),
    ev.Disconnected("the shadow died", "slot1_1@host", ADDRESS),
    ev.Reconnected("slot1_1@host", ADDRESS, "<127.0.0.1:5>"),
    ev.ReconnectFailed("the lease ended", "slot1_1@host"),
    ev.AttributeChanged("JobPrio", "0", "5"),
    PreSkipped("B"),
    ev.ClusterSubmitted(ADDRESS, "A"),
    ev.ClusterRemoved(3, 2),
    ev.ClusterRemoved(3, 0, complete=False),
    ev.FileTransfer("Started", "input", ADDRESS),
    ev.FileTransfer("Finished", "input"),
    ev.FileTransfer("Started", "output"),
    ev.FileTransfer("Finished", "output"),
    ev.FileTransfer("Finished", "output", detail="Checkpoint 0 is saved in the spool"),
    ev.Evicted(RUN, RESOURCES, "over its memory limit", 34, 102),
    ev.AdInformation(1, {"Stage": 'a "b"', "Done": True, "Share": 0.5}),
    ev.DataflowSkipped("its outputs are newer than its inputs"),
]


@pytest.fixture
def log(tmp_path):
    (tmp_path / "job.log").touch()
    return tmp_path / "job.log"


def write(log, *events, job=JobId(1, 0)):  # noqa: B008
    append(log, [ev.render(event, job, WHEN) for event in events], sync=False)


def note(text):
    return ev.render(ev.Generic(text), JobId(1, 0), WHEN)


def notes(reader):
    return [event["Info"] for event in reader.events(0)]


def plain(event):
    fields = {k: dict(v.items()) if hasattr(v, "items") else v for k, v in event.items()}
    return int(event.type), event.cluster, event.proc, event.timestamp, fields


def test_the_samples_cover_every_event():
    assert {type(event) for event in EVERY_EVENT} == set(ev.Event.__subclasses__())


@pytest.mark.parametrize("job", [JobId(1234, 5), JobId(3, -1)])
def test_htcondor_reads_the_same_fields(log, job):
    htcondor2 = pytest.importorskip("htcondor2")
    write(log, *EVERY_EVENT, job=job)
    theirs = [plain(event) for event in htcondor2.JobEventLog(str(log)).events(0)]
    assert len(theirs) == len(EVERY_EVENT)
    for ours, expected in zip(JobEventLog(log).events(0), theirs, strict=True):
        assert plain(ours) == expected


def test_the_text_of_a_termination():
    event = ev.Terminated(ev.Exit(7), RUN, TOTAL, RESOURCES[:2], WHEN)
    assert ev.render(event, JobId(1, 0), WHEN).split("\n")[1:] == [
        "\t(1) Normal termination (return value 7)",
        "\t\tUsr 0 00:01:01, Sys 0 00:00:02  -  Run Remote Usage",
        "\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Local Usage",
        "\t\tUsr 1 01:01:01, Sys 0 00:00:04  -  Total Remote Usage",
        "\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Total Local Usage",
        "\t9864  -  Run Bytes Sent By Job",
        "\t60  -  Run Bytes Received By Job",
        "\t1099511627776  -  Total Bytes Sent By Job",
        "\t61  -  Total Bytes Received By Job",
        "\tPartitionable Resources :    Usage  Request Allocated ",
        "\t   Cpus                 :     0.25        1         1 ",
        "\t   Memory (MB)          :        5        1       128 ",
        "",
        "\tJob terminated of its own accord at 2027-01-15T08:00:00Z with exit-code 7.",
        "...",
        "",
    ]


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\r", "\0", "\x1e", "\u2028"])
def test_text_cannot_forge_an_event(log, gap):
    forged = f"x\n...\n{ev.render(ev.Aborted(), JobId(2, 0), WHEN)}".replace("\n", gap)
    events = [ev.Generic(forged), ev.Held(forged, 1), ev.Submitted(forged, forged, forged)]
    write(log, *events)
    assert [(e.type, e.cluster) for e in JobEventLog(log).events(0)] == [(8, 1), (12, 1), (0, 1)]
    assert len(log.read_text().splitlines()) == 2 + 4 + 4


def test_fields_are_case_insensitive_and_keep_odd_bytes(log):
    write(log, ev.Held("no caf\udce9", 13, 2))
    event = next(JobEventLog(log))
    assert (event.type, event["holdreason"]) == (JobEventType.JOB_HELD, "no caf\udce9")
    assert event.get("ReturnValue") is None


def test_an_unfinished_event_waits_for_its_end(log):
    reader = JobEventLog(log)
    with log.open("w") as file:
        for character in note("slow"):
            assert notes(reader) == []
            print(character, end="", file=file, flush=True)
    assert notes(reader) == ["slow"]


def test_resuming(log):
    log.write_text(note("one") + note("two"))
    reader = JobEventLog(log)
    next(reader)
    assert notes(pickle.loads(pickle.dumps(reader))) == ["two"]
    assert notes(JobEventLog(log, reader.offset)) == ["two"]
    reader.close()
    assert notes(reader) == []


def test_a_replaced_or_emptied_log_is_read_from_its_start(log):
    log.write_text(note("old"))
    reader = JobEventLog(log)
    log.unlink()
    assert notes(reader) == ["old"]
    log.write_text(note("a replacement"))
    assert notes(reader) == ["a replacement"]
    log.write_text(note("short"))
    assert notes(reader) == ["short"]


def test_damage_names_its_line_and_reading_goes_on(log):
    log.write_text(note("one") + "stray output\n...\n" + note("two"))
    reader = JobEventLog(log)
    next(reader)
    with pytest.raises(EventLogError, match=r"job\.log, line 3: .*stray output"):
        next(reader)
    assert notes(reader) == ["two"]


def test_what_is_not_a_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name in ("pipe", "missing", "."):
        with pytest.raises(EventLogError, match="cannot read the log"):
            JobEventLog(tmp_path / name)


@pytest.mark.parametrize("inotify", [True, False])
def test_a_write_wakes_the_reader(log, monkeypatch, inotify):
    monkeypatch.setattr(file_watch, "_POLL_BESIDE_INOTIFY", 1000)
    if not inotify:
        monkeypatch.setattr(file_watch, "_watch", lambda path: None)
    writer = threading.Timer(0.05, write, (log, ev.Generic("wake up")))
    writer.start()
    assert next(JobEventLog(log).events())["Info"] == "wake up"
    writer.join()
