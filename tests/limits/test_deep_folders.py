"""A job may nest folders more deeply than Python can recurse, or than a path can be long."""

import os

import pytest

from minicondor.daemons.execute.scratch import remove_tree
from minicondor.daemons.starter.limits import disk_used_kib


@pytest.fixture
def sandbox(tmp_path):
    (top := tmp_path / "sandbox").mkdir()
    (top / "data").write_bytes(os.urandom(8192))
    here = os.open(top, os.O_RDONLY)
    for _ in range(2500):
        os.mkdir("d", dir_fd=here)
        above, here = here, os.open("d", os.O_RDONLY, dir_fd=here)
        os.close(above)
    os.close(here)
    yield top
    remove_tree(top)


def test_its_sandbox_is_measured(sandbox):
    assert disk_used_kib(str(sandbox)) == 8


def test_its_sandbox_is_removed_but_not_what_it_links_to(sandbox, tmp_path):
    (outside := tmp_path / "outside" / "kept").mkdir(parents=True)
    (sandbox / "d" / "link").symlink_to(outside.parent)
    (sandbox / "d" / "d").chmod(0)
    remove_tree(sandbox)
    assert not sandbox.exists()
    assert outside.is_dir()
