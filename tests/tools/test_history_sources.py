"""mc_history, mc_q and mc_userlog on files, with no pool."""

from pathlib import Path

import pytest

from minicondor.eventlog import events as ev
from minicondor.eventlog.writer import append
from minicondor.model.jobs import JobId
from minicondor.tools.jobs import history, q, userlog, watch_q

NOON, HOUR = 1_800_000_000, 3600


@pytest.fixture
def log(tmp_path):
    path, submitted = str(tmp_path / "job.log"), ev.Submitted("<127.0.0.1:1>")
    story = [
        (0, 0, submitted),
        (1, 0, submitted),
        (0, 0, ev.Executing("<10.0.0.1:2>", "slot1@east")),
        (0, 1, ev.Evicted(ev.Usage(600))),
        (0, 2, ev.Executing("<10.0.0.2:2?x=1>", "slot1@west")),
        (0, 5, ev.Terminated(ev.Exit(3), ev.Usage(HOUR, HOUR / 2))),
        (1, 6, ev.Held("no input", 13, 2)),
    ]
    texts = [ev.render(event, JobId(7, proc), NOON + hour * HOUR) for proc, hour, event in story]
    append(path, texts, sync=False)
    return path


@pytest.fixture
def run(capsys):
    def rows(tool, *words, status=0):
        assert tool.main(list(map(str, words))) == status
        printed = capsys.readouterr()
        return (
            printed.err if status else [line.split() for line in printed.out.splitlines() if line]
        )

    return rows


def test_a_log_stands_in_for_the_queue_and_the_history(log, run):
    assert run(q, "-userlog", log, "-af:j", "JobStatus", "HoldReasonCode") == [
        ["7.0", "4", "undefined"],
        ["7.1", "5", "13"],
    ]
    assert [row[0] for row in run(q, "-userlog", log, "-hold") if row[0][0].isdigit()] == ["7.1"]
    names = "ExitCode", "NumJobStarts", "RemoteWallClockTime / 3600", "LastRemoteHost"
    assert run(history, "-userlog", log, "-af:j", *names) == [
        ["7.0", "3", "2", "4.0", "slot1@west"]
    ]


def test_userlog_tells_good_time_from_lost(log, run):
    _, east, west, job, total = run(userlog, "-total", "-hostname", log)
    assert east == ["east", "0+01:00", "0+00:00", "0+00:00", "0+01:00", "0+01:00", "0.0%", "0.0%"]
    assert (west[0], job[0], total[1:]) == ("west", "7.0", job[1:])
    assert job[1:] == ["0+04:00", "0+03:00", "0+01:30", "0+02:00", "0+01:00", "75.0%", "50.0%"]
    assert [row[1] for row in run(userlog, "-raw", log)[1:]] == ["10.0.0.1", "10.0.0.2"]
    assert [row[1] for row in run(userlog, "-raw", "-evict", log)[1:]] == ["10.0.0.1"]
    assert run(userlog, "-raw", "-j", "7.1", log)[1:] == []


def test_a_file_that_is_no_log_is_refused(run):
    assert "is not a job event log" in run(userlog, __file__, status=1)


def write(path, *records):
    path.write_text(
        "".join(f"ClusterId = {id}\nProcId = 0\n*** {kind} Offset = 0\n" for id, kind in records)
    )
    return path


def test_rotated_files_are_read_latest_first_and_by_type(tmp_path, run):
    write(tmp_path / "h.20240101T000000", (1, ""), (2, "INPUT"))
    write(tmp_path / "h.bak", (9, ""))
    search = "-af", "ClusterId", "-search", write(tmp_path / "h", (3, "EPOCH"))
    assert run(history, *search) == [["3"], ["1"]]
    assert run(history, *search, "-type", "all") == [["3"], ["2"], ["1"]]
    run(history, *search, "3", "1", "-extract", copy := tmp_path / "copy")
    assert run(history, "-af", "ClusterId", "-file", copy) == [["3"], ["1"]]
    assert "File exists" in run(history, *search, "3", "-extract", copy, status=1)


def test_transfers_are_chosen_by_letter(tmp_path, run):
    records = enumerate(("INPUT", "CHECKPOINT", "OUTPUT", "EPOCH"), 1)
    source = "-file", write(tmp_path / "h", *records)
    assert run(history, *source, "-transfer", "-af", "ClusterId") == [["3"], ["2"], ["1"]]
    assert run(history, *source, "-transfer:Ci", "-af", "ClusterId") == [["2"], ["1"]]
    assert "no modifier 'q'" in run(history, *source, "-transfer:q", "-l", status=1)
    assert "add -long" in run(history, *source, "-transfer", status=1)


def test_only_files_that_were_shown_whole_are_deleted(tmp_path, run):
    for id in (1, 2):
        write(tmp_path / f"job.runs.{id}.0.ads", (id, "EPOCH"), (id, "EPOCH"))
    deleting = "-af", "ClusterId", "-epochs:d", "-dir", "-search", tmp_path
    assert "cannot be used with -limit" in run(history, *deleting, "-limit", 1, status=1)
    assert run(history, *deleting, "2") == [["2"], ["2"]]
    assert [path.name for path in tmp_path.iterdir()] == ["job.runs.1.0.ads"]


def test_watching_a_log_goes_on_behind_damage(log, capsys):
    Path(log).write_text(f"torn by another program\n...\n{Path(log).read_text()}")
    assert watch_q.main(["-files", log, "-exit", "any,held,7"]) == 7
    assert "line 1: this is not a job event" in capsys.readouterr().err


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize(("tool", "flag"), [(q, "-jobads"), (history, "-file")])
def test_every_tool_reads_a_file_of_ads_alike(tmp_path, run, tool, flag, mark):
    (path := tmp_path / "ads").write_text(
        f"{mark}ClusterId = 1\r\n*** \r\nClusterId = 2\r\n***\r\n"
    )
    assert sorted(run(tool, flag, path, "-af", "ClusterId")) == [["1"], ["2"]]
    path.write_text("ClusterId = 1\n***\nClusterId = (\n")
    assert "counting from line 3" in run(tool, flag, path, status=1)
