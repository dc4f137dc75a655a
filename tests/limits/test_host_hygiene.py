"""What an execute host leaves for others to see."""

import os
import random
import tempfile
from pathlib import Path

import pytest

from minicondor.testing import Pool


def test_only_the_pools_owner_can_read_its_logs(pool):
    pool.wait_for(pool.submit(executable="/bin/true"))
    (pool.directory / "log" / "SchedLog").chmod(0o644)
    pool.restart()
    modes = {log.name: log.stat().st_mode & 0o777 for log in pool.directory.glob("log/*Log")}
    assert "StarterLog" in modes and set(modes.values()) == {0o600}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root has slot users")
def test_a_slot_users_files_do_not_pass_to_the_next_stranger():
    uid = random.randrange(900_000_000, 999_000_000)
    knobs = {"SLOT_USER_IDS": f"{uid}-{uid}", "STARTD.UID_DOMAIN": "elsewhere", "CLAIM_LINGER": 0}
    with tempfile.TemporaryDirectory(dir="/tmp") as name, Pool(**knobs) as pool:
        (shared := Path(name)).chmod(0o1777)
        for file in ("roots", "earlier"):
            (shared / file).touch()
        os.chown(shared / "earlier", uid, uid)
        script = f"cd {shared}; id -u; ls; mkdir -p a/b; ln -s {shared} link; chmod 0 a/b a"
        job = pool.submit(executable=pool.script("litter", script), should_transfer_files="YES")
        pool.wait_for(job)
        assert pool.stdout(job) == f"{uid}\nroots\n"
        pool.wait_until(lambda: os.listdir(shared) == ["roots"], timeout=20)
