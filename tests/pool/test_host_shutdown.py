"""A shutdown signals a job and its starter a moment apart. That is no result of the job's."""

import os
import signal
import time

import pytest

from minicondor.htcondor import JobEventType

MOMENT = 0.1


def start_job(pool, trap, **commands):
    """It idles in its first run, and ends at once in any other. Gives its id and its pid."""
    noted = pool.folder / "pid"
    text = f"[ -e {noted} ] && exit 7\n{trap}\nsleep 0.2; echo $$ >{noted}\nsleep 100 & wait"
    job = pool.submit(executable=pool.script("job.sh", text), **commands)
    return job, int(pool.wait_until(lambda: noted.exists() and noted.read_text()))


@pytest.mark.parametrize(
    ("trap", "commands"),
    [
        ("", {"should_transfer_files": "YES"}),
        ("trap 'exit 143' TERM", {"universe": "local"}),
        ("trap 'exit 0' TERM", {}),
        ("trap 'exit 1' TERM", {"universe": "scheduler"}),
    ],
)
def test_a_job_that_is_signalled_just_before_its_starter_runs_again(pool, trap, commands):
    job, pid = start_job(pool, trap, **commands)
    (starter,) = pool.pids("starter")
    os.kill(pid, signal.SIGTERM)
    time.sleep(MOMENT)
    os.kill(starter, signal.SIGTERM)
    assert pool.wait_for(job).get("ExitCode") == 7
    assert JobEventType.JOB_EVICTED in [event.type for event in pool.events(job)]


def test_a_job_that_alone_is_signalled_ends_by_it(pool):
    job, pid = start_job(pool, "")
    os.kill(pid, signal.SIGTERM)
    ad = pool.wait_for(job)
    assert (ad["ExitSignal"], ad["NumJobStarts"]) == (signal.SIGTERM, 1)
