import os
import subprocess

import pytest

from minicondor.config import PoolFolder, load_config
from minicondor.config.process_records import find_process
from minicondor.security.keys import POOL, Keyring
from minicondor.security.tokens import issue_token
from minicondor.testing import Pool
from minicondor.tools.lifecycle.shutdown import stop_pool
from minicondor.wire.address import Address

KNOBS = {
    "UID_DOMAIN": "lab.test",
    "DENY_READ": "banned@lab.test",
    "DENY_WRITE": "reader@lab.test",
    "ALLOW_ADMINISTRATOR": "boss@lab.test",
    "ALLOW_DAEMON": "condor@lab.test boss@lab.test",
    "ALLOW_NEGOTIATOR": "condor@lab.test boss@lab.test",
    "SEC_TOKEN_REVOCATION_EXPR": 'sub == "gone@lab.test"',
}


class Site(Pool):
    @property
    def config(self):
        return load_config(PoolFolder(self.directory), environ={})

    def address(self, daemon):
        return Address.parse(find_process(PoolFolder(self.directory), daemon).address)

    def token(self, user, *levels, age=0, **terms):
        key, issuer = Keyring(self.config).key(POOL), self.config.text("TRUST_DOMAIN")
        terms = {"issuer": issuer, "identity": f"{user}@{issuer}", "now": self.now() - age} | terms
        return issue_token(
            terms.pop("key_name", POOL), terms.pop("key", key), levels=levels, **terms
        )


class Elsewhere:
    """Another host, as far as the tools can tell: a pool folder that shares no secret."""

    def __init__(self, site, folder):
        self.pool = PoolFolder(folder / "pool")
        self.folder = folder
        self.tokens = self.pool.path / "tokens.d"
        self.environment = os.environ | site.environment | {"MINICONDOR_POOL": str(self.pool.path)}
        folder.mkdir()

    def start(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = [str(word) for word in command]
        return subprocess.Popen(words, env=self.environment, cwd=self.folder, text=True, **pipes)

    def run(self, *command, input="", check=True):
        process = self.start(*command)
        printed = "".join(process.communicate(input, 100))
        assert bool(process.returncode) != check, printed
        return printed


@pytest.fixture(scope="package")
def site():
    with Site(**KNOBS) as pool:
        yield pool
        assert "BUG" not in pool.logs()


@pytest.fixture
def elsewhere(site, tmp_path):
    made = []

    def make():
        made.append(Elsewhere(site, tmp_path / f"host{len(made)}"))
        return made[-1]

    yield make
    for host in made:
        stop_pool(host.pool, fast=True)
        assert not any("BUG" in log.read_text() for log in host.pool.path.glob("log/*Log"))
