"""The layouts are those of HTCondor 23.9, to the column."""

import time

import pytest

from minicondor.classad import ClassAd
from minicondor.tools.admin import status
from minicondor.tools.jobs import history, q

NOON = int(time.mktime((2026, 3, 5, 12, 0, 0, 0, 0, -1)))


def job(cluster, proc, state, **more):
    usual = {"Owner": "ann", "QDate": NOON, "Cmd": "/bin/sleep", "Args": "9", "ImageSize": 2048}
    return {"ClusterId": cluster, "ProcId": proc, "JobStatus": state, **usual, **more}


def slot(name, state, activity, cpus, memory, **more):
    return {
        "Name": f"{name}@host",
        "Machine": "host",
        "OpSys": "LINUX",
        "Arch": "X86_64",
        "State": state,
        "Activity": activity,
        "Cpus": cpus,
        "Memory": memory,
        "TotalCpus": 4,
        "TotalMemory": 4096,
        "EnteredCurrentActivity": NOON,
        **more,
    }


JOBS = [
    job(1, 1, 2, TotalSubmitProcs=3, ShadowBday=NOON, RemoteWallClockTime=60, RemoteHost="s@host"),
    job(1, 2, 5, TotalSubmitProcs=3, HoldReason="two\x1blines", EnteredCurrentStatus=NOON),
    job(2, 0, 2, JobUniverse=7, JobBatchName="d.dag+2", DAG_NodesTotal=5, DAG_NodesDone=2),
    job(3, 0, 1, TotalSubmitProcs=9, JobMaterializeNextProcId=1, JobDescription="mine"),
    job(4, 0, 1, JobBatchName="d.dag+2", DAGManJobId=2, DAGNodeName="A"),
    job(5, 0, 1, JobBatchName="d.dag+2", DAGManJobId=2, DAGNodeName="B"),
]
SLOTS = [
    slot("slot1_10", "Claimed", "Busy", 1, 512, DynamicSlot=True),
    slot("slot1_2", "Claimed", "Busy", 1, 1024, DynamicSlot=True),
    slot("slot1", "Unclaimed", "Idle", 2, 2560, PartitionableSlot=True),
]


@pytest.fixture
def lines(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOON + 5)

    def lines(tool, ads, *words):
        (tmp_path / "ads").write_text("\n".join(ClassAd(ad).printOld() for ad in ads))
        flag = {q: "-jobads", status: "-ads", history: "-file"}[tool]
        assert tool.main([flag, str(tmp_path / "ads"), *words]) == 0
        return capsys.readouterr().out.splitlines()[3 if tool is q else 0 :]

    return lines


def test_batches(lines):
    assert lines(q, JOBS) == [
        "OWNER    BATCH_NAME    SUBMITTED   DONE   RUN    IDLE   HOLD  TOTAL JOB_IDS",
        "ann      ID: 1        3/5  12:00      1      1      _      1      3 1.1-2",
        "ann      d.dag+2      3/5  12:00      2      _      2      _      5 4.0 ... 5.0",
        "ann      ID: 3        3/5  12:00      _      _      1      _      9 3.0",
        "",
        "Total for query: 5 jobs; 0 completed, 0 removed, 3 idle, 1 running, 1 held, 0 suspended ",
        "",
    ]


def test_jobs_that_were_not_asked_for_are_not_called_done(lines):
    assert lines(q, JOBS, "1.1")[:2] == [
        "OWNER    BATCH_NAME    SUBMITTED   DONE   RUN    IDLE  TOTAL JOB_IDS",
        "ann      ID: 1        3/5  12:00      _      1      _      3 1.1",
    ]


def test_a_dag_is_a_tree(lines):
    assert lines(q, JOBS, "-dag", "-nobatch", "2", "3")[:5] == [
        " ID      OWNER/NODENAME      SUBMITTED     RUN_TIME ST PRI SIZE CMD",
        "   2.0   ann                3/5  12:00   0+00:00:00 R  0    2.0 sleep 9",
        "   4.0    |-A               3/5  12:00   0+00:00:00 I  0    2.0 sleep 9",
        "   5.0    |-B               3/5  12:00   0+00:00:00 I  0    2.0 sleep 9",
        "   3.0   ann                3/5  12:00   0+00:00:00 I  0    2.0 (mine) 9",
    ]


def test_running_and_held_jobs(lines):
    assert lines(q, JOBS, "-run", "1") == [
        " ID      OWNER            SUBMITTED     RUN_TIME HOST(S)",
        "   1.1   ann             3/5  12:00   0+00:01:05 s@host",
    ]
    assert "0+00:00:05" in lines(q, JOBS, "-run", "-currentrun")[1]
    assert lines(q, JOBS, "-hold")[1] == "   1.2   ann             3/5  12:00 two lines"
    assert lines(q, JOBS, "-hold", "-wide:12")[1] == "   1.2   ann"


@pytest.mark.parametrize("odd", ["text", 1e300, -1, float("nan"), float("inf"), [1]])
def test_no_value_breaks_a_table(lines, odd):
    for name in ("QDate", "ImageSize", "JobStatus", "Owner", "RemoteWallClockTime", "ProcId"):
        assert len(lines(q, [JOBS[0] | {name: odd}], "-nobatch")) == 5
        assert len(lines(q, [JOBS[0] | {name: odd}])) == 5


def test_history(lines):
    ads = [job(1, 0, 4, RemoteWallClockTime=61, CompletionDate=NOON), job(2, 0, 3)]
    assert lines(history, ads) == [
        " ID     OWNER          SUBMITTED   RUN_TIME     ST COMPLETED   CMD            ",
        "2.0     ann             3/5  12:00              X              /bin/sleep 9   ",
        "1.0     ann             3/5  12:00   0+00:01:01 C   3/5  12:00 /bin/sleep 9   ",
    ]
    assert lines(history, ads, "-since", "1", "-af", "ClusterId") == ["2"]
    assert lines(history, ads, "-completedsince", str(NOON), "-af", "ClusterId") == ["2"]
    assert lines(history, ads, "-scanlimit", "1", "1", "-af", "ClusterId") == []


def test_slots_in_natural_order(lines):
    assert lines(status, SLOTS) == [
        "Name               OpSys      Arch   State     Activity LoadAv Mem   ActvtyTime",
        "",
        "slot1@host         LINUX      X86_64 Unclaimed Idle      0.000 2560  0+00:00:05",
        "slot1_2@host       LINUX      X86_64 Claimed   Busy      0.000 1024  0+00:00:05",
        "slot1_10@host      LINUX      X86_64 Claimed   Busy      0.000  512  0+00:00:05",
        "",
        "               Total Owner Claimed Unclaimed Matched Preempting  Drain Backfill BkIdle",
        "",
        "  X86_64/LINUX     3     0       2         1       0          0      0        0      0",
        "",
        "         Total     3     0       2         1       0          0      0        0      0",
    ]
    assert lines(status, SLOTS, "-sort", "Memory", "-limit", "1", "-af", "Cpus") == ["1"]
    assert lines(status, SLOTS, "-avail", "host", "-af", "Name") == ["slot1@host"]
    assert lines(status, SLOTS, "-constraint", "false") == []


def test_a_machine_is_rolled_up(lines):
    assert " ".join(lines(status, SLOTS, "-compact")[2].split()) == (
        "host x64/LINUX 2 4 0 4.00 2 2.50 0.00 ** 0.00 1.00"
    )
