"""Hosts that join over the loopback interface. tests/lab gives them networks of their own."""

import os

import pytest

from minicondor.config import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.htcondor.remote import call, connect_with_token
from minicondor.security.identities import Role
from minicondor.security.invitations import Invitation, InvitationFields
from minicondor.security.keys import POOL, Keyring
from minicondor.security.token_files import store_token
from minicondor.wire.address import Address
from minicondor.wire.credentials import Join
from minicondor.wire.handshake import Credential
from minicondor.wire.message import ConnectionLost, Refused


def invitation(site, lifetime=60):
    terms = InvitationFields(os.urandom(4).hex(), (Role.EXECUTE,), int(site.now()) + lifetime, 1)
    return Invitation.make(Keyring(site.config).key(POOL), site.address("collector").place, terms)


def redeem(site, capability, name="node"):
    with call("collector", site.address("collector")).authenticate(
        Credential.of(capability)
    ) as line:
        return line.call(Join(name))


def test_an_invitation_is_good_once_for_a_while_and_as_written(site):
    good = invitation(site).capability
    for capability, name, cause in [
        (invitation(site, lifetime=-1).capability, "node", "has expired"),
        (good._replace(subject=good.subject.replace("execute", "submit")), "node", "secret"),
        (good, "a\nb = c", "not a host name"),
        (good, site.config.text("FULL_HOSTNAME"), "choose another with --name"),
    ]:
        with pytest.raises(Refused, match=cause):
            redeem(site, capability, name)
    assert list(redeem(site, good).tokens) == ["execute"]
    with pytest.raises(Refused, match="used up"):
        redeem(site, good)


def test_a_damaged_invitation_is_noticed(site):
    whole = invitation(site)
    assert Invitation.find(f"paste this:\n {whole.reveal()}\n") == whole
    with pytest.raises(MinicondorError, match="damaged"):
        Invitation.find(whole.reveal()[:-9])


@pytest.mark.slow
def test_a_host_behind_ccb_joins_works_and_is_revoked(site, elsewhere, tmp_path):
    host, words = elsewhere(), site.run("minicondor", "invite", "--execute", "--submit").stdout
    slip = host.run("minicondor", "join", "--set", "DENY_READ=host", input=words, check=False)
    assert "not by host" in slip
    said = host.run("minicondor", "join", "--name", "far", "--nat", input=words)
    assert "through the collector" in said
    assert not (host.pool.path / "passwords.d").exists()
    job = site.submit(executable="/bin/echo", arguments="hello", requirements='Machine == "far"')
    assert site.wait_for(job)["LastRemoteHost"].endswith("@far")
    assert site.stdout(job) == "hello\n"
    assert "far" in host.run("mc_status", "-af", "Machine")

    # Its schedd has no key, yet takes the pool's tokens and heeds their revocation.
    (ad,) = site.collector.query("Scheduler", 'Machine == "far"')
    address, token = Address.parse(ad["MyAddress"]), site.token("ada")
    assert address.route
    store_token(tmp_path / "tokens.d" / "ada", token.reveal())
    with connect_with_token("schedd", address, PoolFolder(tmp_path)) as schedd:
        assert schedd.welcome.identity == "ada@lab.test"
        site.run("minicondor", "revoke", "--id", token.claims.id)
        with pytest.raises(ConnectionLost, match=r"closed|reset"):
            schedd.read()
    with pytest.raises(Refused, match="was revoked"):
        connect_with_token("schedd", address, PoolFolder(tmp_path))

    site.run("minicondor", "revoke", "--host", "far")
    site.wait_until(lambda: not site.collector.query(constraint='Machine == "far"'))
