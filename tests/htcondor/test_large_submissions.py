import pytest

from minicondor.errors import MinicondorError


@pytest.mark.slow
def test_only_a_single_job_can_be_too_large(pool):
    items = [{"data": f"{number}{'x' * 50_000}"} for number in range(400)]
    held = {"executable": "/bin/true", "hold": True, "MY.Data": '"$(data)"'}
    jobs = pool.submit_many(iter(items), held)
    assert pool.ad(jobs[-1])["Data"] == items[-1]["data"]

    with pytest.raises(MinicondorError, match="16 MiB, and More is the largest"):
        pool.submit({**held, "MY.Data": f'"{"x" * 8_000_000}"', "MY.More": f'"{"x" * 9_000_000}"'})
    assert len(pool.schedd.query(projection=["ProcId"])) == 400
