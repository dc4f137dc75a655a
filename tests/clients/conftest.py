import pytest


@pytest.fixture(autouse=True)
def in_the_pools_folder(pool, monkeypatch):
    """Each client finds the pool only through what the fixture puts in the environment."""
    monkeypatch.chdir(pool.folder)
