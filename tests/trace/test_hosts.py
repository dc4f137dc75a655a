"""A real execute host that takes no calls, and shares no files with the pool."""

import pytest

from minicondor.config import PoolFolder
from minicondor.tools.lifecycle.shutdown import stop_pool


@pytest.fixture
def far(pool, tmp_path):
    invitation, folder = pool.run("minicondor", "invite", "--execute").stdout, tmp_path / "far"
    try:
        pool.run("minicondor", "join", "--dir", folder, "--name", "far", "--nat", input=invitation)
        yield PoolFolder(folder)
    finally:
        stop_pool(PoolFolder(folder))


def test_its_part_of_a_story_is_fetched_and_missed_when_it_has_gone(pool, far):
    job = pool.submit(executable="/bin/true", requirements='Machine == "far"')
    pool.wait_for(job)
    there = pool.run("minicondor", "trace", job)
    assert "Unclaimed/Idle → Claimed/Idle" in there.stdout and not there.stderr
    assert "SuperviseStarter" not in {sent.type for sent in pool.messages()}
    stop_pool(far)
    gone = pool.run("minicondor", "trace", job)
    assert "Unclaimed/Idle" not in gone.stdout and "RunEnded: exit code 0" in gone.stdout
    assert "What only far saw is missing" in gone.stderr
