"""A sandbox that a job left untouched serves the next job of its claim, which cannot tell."""

import pytest


@pytest.mark.pool(NUM_CPUS=1)
def test_every_job_finds_a_fresh_sandbox(pool):
    report = pool.folder / "seen"
    script = pool.script(
        "job.sh",
        f"""echo $(stat -c '%a:%h' . .job.ad) $(ls -A) $(grep -c 'Args\\|Arguments' .job.ad) \\
            $(grep -c junk .job.ad .machine.ad) >>{report}; eval "$1" """,
    )
    acts = [":", "touch f", "chmod 777 .", "chmod 666 .job.ad", "rm .job.ad", ":"]
    acts += ["yes junk | head -999 | tee -a .job.ad >>.machine.ad", "ln .job.ad ../kept", ":"]
    commands = {"transfer_executable": False, "should_transfer_files": "YES"}
    commands |= {"output": "/dev/null", "error": "/dev/null"}
    jobs = [
        pool.submit(executable=script, arguments=f"\"'{act}'\"", hold=True, **commands)
        for act in acts
    ]
    pool.run("mc_release", "-all")
    for job in jobs:
        pool.wait_for(job)
    seen = [line.split(" .job.ad:")[0] for line in report.read_text().splitlines()]
    assert len(seen) == len(acts) and len(set(seen)) == 1
    junk = [line.endswith(".job.ad:0 .machine.ad:0") for line in report.read_text().splitlines()]
    assert junk.count(False) == 1  # the job that names it in its own arguments
