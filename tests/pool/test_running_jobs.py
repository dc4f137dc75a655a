"""From submission to results."""

import shutil

import pytest

from minicondor.htcondor import JobEventType, JobStatus


def test_inputs_reach_a_fresh_sandbox_and_new_files_come_back(shared_pool):
    pool = shared_pool
    (pool.folder / "words").write_text("quiet")
    script = pool.script("shout.sh", "tr a-z A-Z < words > loud; pwd; echo oops >&2; exit 3")
    job = pool.submit(executable=script, transfer_input_files="words", should_transfer_files="YES")
    assert pool.wait_for(job)["ExitCode"] == 3
    assert (pool.folder / "loud").read_text() == "QUIET"
    assert pool.stdout(job).startswith(str(pool.directory / "execute"))
    assert pool.stderr(job) == "oops\n"


def test_a_claim_serves_one_job_after_another(shared_pool):
    jobs = shared_pool.submit_many(5, executable="/bin/true", request_cpus=4)
    assert len({shared_pool.wait_for(job)["LastPublicClaimId"] for job in jobs}) == 1


def test_a_job_waits_for_a_slot_that_meets_its_requirements(shared_pool):
    picky = shared_pool.submit(executable="/bin/true", requirements="Memory > 1000000")
    shared_pool.wait_for(shared_pool.submit(executable="/bin/true"))
    assert shared_pool.status(picky) is JobStatus.IDLE
    shared_pool.schedd.edit([str(picky)], "Requirements", "true")
    shared_pool.wait_for(picky)


def test_a_jobs_messages_take_the_documented_way(shared_pool):
    job = shared_pool.submit(executable="/bin/true", request_cpus=3)
    shared_pool.wait_for(job)
    way = [
        (sent.sender.partition(".")[0], sent.type, sent.receiver.partition(".")[0])
        for sent in shared_pool.messages(job)
        if sent.type in ("RequestClaim", "RunJob", "RunEnded")
    ]
    assert way == [
        ("schedd", "RequestClaim", "startd"),
        ("schedd", "RunJob", "shadow"),
        ("shadow", "RunJob", "starter"),
        ("starter", "RunEnded", "shadow"),
        ("shadow", "RunEnded", "schedd"),
    ]


def test_htcondor_reads_every_event_of_our_log(pool):
    htcondor2 = pytest.importorskip("htcondor2")
    script = pool.script("job.sh", f"until [ -e {pool.folder}/go ]; do sleep 0.05; done; exit 7")
    job = pool.submit(executable=script, should_transfer_files="YES")
    pool.wait_for(job, JobEventType.EXECUTE)
    pool.kill("shadow")
    pool.wait_for(job, JobEventType.JOB_RECONNECTED)
    pool.run("mc_suspend", job)
    pool.wait_for(job, JobEventType.JOB_SUSPENDED)
    pool.run("mc_continue", job)
    pool.wait_for(job, JobEventType.JOB_UNSUSPENDED)
    pool.hold(job, "a pause")
    pool.wait_for(job, JobEventType.JOB_HELD)
    pool.release(job)
    pool.wait_for(job, JobEventType.EXECUTE, times=2)
    shutil.rmtree(next(pool.directory.glob("run/*.claims")))  # so that it cannot be adopted
    pool.kill("starter")
    pool.wait_for(job, JobEventType.EXECUTE, times=3)
    (pool.folder / "go").touch()
    pool.wait_for(job)
    lacking = pool.submit(
        executable="/bin/true", transfer_output_files="none", should_transfer_files="YES"
    )
    pool.wait_for(lacking, JobEventType.JOB_HELD)
    pool.remove(lacking)

    log = pool.folder / "jobs.log"
    theirs = list(htcondor2.JobEventLog(str(log)).events(0))
    ours = pool.events(job) + pool.events(lacking)
    assert len(theirs) == log.read_text().count("\n...\n")
    assert [(int(e.type), e.cluster) for e in theirs] == [(e.type, e.cluster) for e in ours]
    assert {0, 1, 4, 5, 9, 10, 11, 12, 13, 21, 22, 23, 24, 40} <= {int(e.type) for e in theirs}
    by_type = {int(event.type): event for event in reversed(theirs)}
    assert by_type[5]["ReturnValue"] == 7
    assert by_type[12]["HoldReason"].startswith("a pause")


def test_editing_a_submit_command_names_the_attribute(shared_pool):
    job = shared_pool.submit(executable="/bin/true", hold=True)
    edit = shared_pool.run("mc_qedit", str(job), "request_memory", "512")
    assert "the attribute that it sets is RequestMemory" in edit.stderr
    shared_pool.remove(job)
