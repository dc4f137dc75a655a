"""A host that is put out of the pool while it holds claims."""

from minicondor.htcondor import JobEventType as Event
from minicondor.model.jobs import JobStatus
from minicondor.testing import Pool


def test_a_revoked_host_finishes_its_job_and_gets_no_other(tmp_path):
    with Pool(NUM_CPUS=1) as pool:
        go = tmp_path / "go"
        script = pool.script("gated", f"until [ -e {go} ]; do sleep 0.02; done")
        first, second = pool.submit_many(2, executable=script)
        pool.wait_for(first, Event.EXECUTE)

        def matchings():
            return sum(sent.type == "Matches" for sent in pool.messages())

        before, token = matchings(), pool.directory / "tokens.d" / "STARTD_auto_generated_token"
        pool.run("minicondor", "revoke", "--file", token)
        pool.wait_until(lambda: matchings() > before, timeout=20)
        go.touch()
        assert pool.wait_for(first)["ExitCode"] == 0
        pool.wait_until(lambda: not pool.pids("starter"))
        assert pool.status(second) == JobStatus.IDLE
