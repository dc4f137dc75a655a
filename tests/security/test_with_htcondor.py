"""HTCondor's own token tools, given this pool's key files."""

import subprocess
from pathlib import Path

import pytest

from minicondor.security.keys import Keyring
from minicondor.security.token_files import store_token
from minicondor.security.tokens import Token

pytestmark = pytest.mark.htcondor_clients
TOOLS = Path(__file__).parents[2] / "build" / "htcondor-clients" / "tools" / "bin"


@pytest.mark.parametrize("key", ["POOL", "shared"])
def test_tokens_pass_between_us_and_htcondor(site, elsewhere, key):
    laptop, keys = elsewhere(), site.directory / "passwords.d"
    settings = {"SEC_PASSWORD_DIRECTORY": keys, "SEC_TOKEN_POOL_SIGNING_KEY_FILE": keys / "POOL"}
    settings |= {"TRUST_DOMAIN": "lab.test", "SEC_TOKEN_DIRECTORY": laptop.tokens}
    environment = {f"_CONDOR_{name}": str(value) for name, value in settings.items()}

    def htcondor(tool, *flags):
        env = environment | {"CONDOR_CONFIG": "ONLY_ENV"}
        return subprocess.check_output([TOOLS / tool, *flags], env=env, text=True).strip()

    terms = ["-identity", "ada@lab.test", "-key", key, "-authz", "WRITE", "-lifetime", "600"]
    ours = Token.parse(site.run("mc_token_create", *terms, "-new-key").stdout)
    theirs = Token.parse(htcondor("condor_token_create", *terms))
    store_token(laptop.tokens / "token", theirs.reveal())
    assert "as ada@lab.test" in laptop.run("mc_ping", "-pool", site.address("collector"), "WRITE")

    # Its tools verify nothing. But one function of the key gives both tokens' signatures.
    for token in (ours, theirs):
        assert token.claims.signature(Keyring(site.config).key(key)) == token.signature
    assert ours.claims.payload.keys() == theirs.claims.payload.keys()
    store_token(laptop.tokens / "token", ours.reveal())
    assert ours.claims.id in htcondor("condor_token_list", "-dir", laptop.tokens)
