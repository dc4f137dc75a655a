"""A job's stdout, stderr and log are whole at home, or the job does not count as completed."""

import errno
import os
import signal

import pytest

from minicondor.htcondor import JobAction
from minicondor.htcondor import JobEventType as Event
from minicondor.model.jobs import JobStatus


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("mischief", ["rm -f ./*", "mv _condor_stdout moved"])
def test_stdout_survives_what_a_job_does_to_its_sandbox(site, mischief, streamed):
    (site.folder / "out").write_text("stale")
    job = site.job(f"echo before; {mischief}; echo after", output="out", stream_output=streamed)
    site.wait_for(job)
    assert site.stdout(job) == "before\nafter\n"


def test_a_job_that_tidies_up_keeps_its_stdout_across_a_checkpoint(site):
    text = "[ -e state ] && { echo second; exit; }; echo first; rm -f _*; touch state; exit 85"
    job = site.job(text, checkpoint_exit_code=85)
    site.wait_for(job)
    assert site.stdout(job) == "first\nsecond\n"


@pytest.mark.parametrize("streamed", [False, True])
def test_a_file_named_like_stdout_arrives_beside_it_unless_that_is_empty(site, streamed):
    text = "echo printed; echo written >out; echo alone >err"
    job = site.job(text, output="out", error="err", stream_output=streamed, stream_error=streamed)
    site.wait_for(job)
    assert (site.stdout(job), site.stderr(job)) == ("printed\n", "alone\n")
    assert [path.read_text() for path in site.folder.glob("*.sandbox")] == ["written\n"]


@pytest.mark.parametrize("log", ["events", "link/events"])
def test_a_file_named_like_the_log_arrives_beside_it(site, log):
    (site.folder / "link").symlink_to(site.folder)
    job = site.job("echo mine >events", log=log)
    site.wait_for(job)
    assert site.events(job)[0].type is Event.SUBMIT
    assert (site.folder / "events.sandbox").read_text() == "mine\n"


def test_a_file_named_like_stdout_does_not_replace_it_at_a_url(site, web):
    commands = {"output": f"{web.url}/out", "output_destination": web.url}
    site.wait_for(site.job("echo printed; echo written >out", **commands))
    assert web.files == {"/out": b"printed\n", "/out.sandbox": b"written\n"}


@pytest.mark.parametrize(
    ("end", "attribute", "number", "words"),
    [
        ("exit 3", "ExitCode", 3, "exited with code 3"),
        ("kill -SEGV $$", "ExitSignal", signal.SIGSEGV, "killed by signal 11"),
    ],
)
def test_a_missing_output_does_not_hide_how_the_job_ended(site, end, attribute, number, words):
    ad = site.wait_for(site.job(end, transfer_output_files="result"), JobStatus.HELD)
    assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (12, errno.ENOENT)
    assert (ad[attribute], ad["ExitBySignal"]) == (number, attribute == "ExitSignal")
    assert words in ad["HoldReason"]


SPEAK = "echo said; echo complained >&2; touch result $HOME/spoke\n"


@pytest.mark.parametrize(
    ("rest", "commands", "code"),
    [
        ("sleep 100", {}, 1),
        ("head -c 300M /dev/zero | { cat; sleep 100; } | sort", {"request_memory": 32}, 34),
        ("exit 85", {"checkpoint_exit_code": 85, "transfer_checkpoint_files": "none"}, 36),
        ("sleep 100", {"allowed_execute_duration": 2}, 47),
        ("exit 3", {"transfer_output_files": "none"}, 12),
    ],
    ids=["by a person", "for memory", "for a checkpoint", "for time", "for a missing output"],
)
def test_a_held_job_brings_its_stdout_and_stderr_back(site, rest, commands, code):
    job = site.job(SPEAK + rest, **commands)
    if code == 1:
        site.wait_until((site.folder / "spoke").exists)
        site.hold(job)
    assert site.wait_for(job, Event.JOB_HELD)["HoldReasonCode"] == code
    assert site.stdout(job) == "said\n" and site.stderr(job).startswith("complained\n")
    assert not (site.folder / "result").exists()


@pytest.mark.parametrize(
    ("stream", "transfer", "reached"),
    [("input", "NO", "matched"), ("output", "NO", "matched"), ("output", "YES", "delivering")],
)
def test_removal_ends_the_wait_for_a_fifo(site, stream, transfer, reached):
    os.mkfifo(site.folder / "fifo")
    commands = {stream: "fifo", "should_transfer_files": transfer, "skip_filechecks": True}
    job = site.submit(executable="/bin/echo", **commands)
    if reached == "delivering":
        site.wait_until(lambda: site.ad(job).get("TransferringOutput"))
    else:
        site.wait_until(lambda: site.collector.query(constraint=f'JobId == "{job}"'))
    site.remove(job)
    site.wait_for(job, Event.JOB_ABORTED)
    site.wait_until(lambda: not site.collector.query(constraint='SlotType == "Dynamic"'))


def test_a_fifo_that_is_to_be_transferred_holds_the_job_at_once(site):
    os.mkfifo(site.folder / "fifo")
    ad = site.wait_for(site.job("cat", input="fifo", skip_filechecks=True), JobStatus.HELD)
    assert "neither a file nor a folder" in ad["HoldReason"]


def test_a_job_that_is_forced_out_of_the_queue_frees_its_slot(site):
    text = "trap '' TERM; touch $HOME/started; sleep 1000"
    job = site.job(text, job_max_vacate_time=1000)
    site.wait_until((site.folder / "started").exists)
    site.remove(job)
    site.schedd.act(JobAction.RemoveX, [str(job)])
    site.wait_until(lambda: not site.collector.query(constraint='SlotType == "Dynamic"'))
