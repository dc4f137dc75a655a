import sys

import pytest

TEST = """
import htcondor2
import pytest

@pytest.mark.pool(cedar=True)
@pytest.mark.parametrize("each_with_a_new_pool", range(2))
def test_it(pool, each_with_a_new_pool):
    htcondor2.reload_config()
    job = pool.submit(executable="/bin/true", hold=True)
    assert [ad["ClusterId"] for ad in htcondor2.Schedd().query()] == [job.cluster]
"""


@pytest.mark.usefixtures("python")
@pytest.mark.slow
def test_a_users_test_asks_the_fixture_for_a_gateway(pool):
    (pool.folder / "test_users.py").write_text(TEST)
    assert "2 passed" in pool.run(sys.executable, "-m", "pytest", "test_users.py").stdout
