import pytest

from minicondor.testing import Pool


@pytest.fixture(scope="module")
def shared_pool():
    with Pool() as pool:
        yield pool
        assert "BUG" not in pool.logs()
