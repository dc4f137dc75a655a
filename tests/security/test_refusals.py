"""Every type of message, at every daemon, with no credential and with too weak a one."""

import contextlib
import importlib
import pkgutil
import shutil
import sqlite3

import pytest

import minicondor.wire
from minicondor.classad import ClassAd
from minicondor.config import PoolFolder
from minicondor.config.process_records import live_processes
from minicondor.eventlog.event_types import JobEventType
from minicondor.htcondor.remote import call
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import IMPLIED, Level, with_implied
from minicondor.wire.ccb import Answer, Knock
from minicondor.wire.collector import Advertise, Changes, Listing
from minicondor.wire.frames import Frame, Kind
from minicondor.wire.handshake import VERSION, Credential, Method, Proof
from minicondor.wire.message import Cause, Message, Refused, Request

for module in pkgutil.iter_modules(minicondor.wire.__path__):
    importlib.import_module(f"minicondor.wire.{module.name}")


def descendants(kind):
    return [each for child in kind.__subclasses__() for each in (child, *descendants(child))]


MESSAGES = [kind for kind in descendants(Message) if kind.__module__.startswith("minicondor.wire")]
REQUESTS = [kind for kind in MESSAGES if issubclass(kind, Request) and kind is not Request]


@pytest.fixture(scope="module")
def daemons(site):
    """The address of each that listens, with a job running."""
    job = site.submit(executable="/bin/sleep", arguments=600)
    claim = site.wait_for(job, JobEventType.EXECUTE)["RemoteHost"]
    site.wait_until(lambda: len(site.pids("starter")) == 1)
    found = live_processes(PoolFolder(site.directory))
    yield {each.name: site.address(each.name) for each in found if each.address}
    assert (site.ad(job)["RemoteHost"], site.ad(job)["NumJobStarts"]) == (claim, 1)
    site.remove(job)


def refusal(connection, frame_kind, number, kind):
    connection.write(Frame(frame_kind, number, kind.__name__.encode() + b" {}").pack())
    with pytest.raises(Refused) as raised:
        connection.receive_message()
    return raised.value


def of_token(token):
    return Credential(Method.TOKEN, token.claims.text, token.signature)


def test_with_no_credential(daemons):
    assert len(REQUESTS) > 35 and len(daemons) == 6
    for name, address in daemons.items():
        # All share one gate, so the one with the most ways in gets the other messages too.
        for kind in MESSAGES if name == "collector" else REQUESTS:
            with call(name, address).connection as client:
                assert refusal(client, Kind.OPEN, 1, kind).cause is Cause.AUTHENTICATION
        for method in Method:
            with call(name, address).connection as client, pytest.raises(Refused):
                client.introduce(Proof(VERSION, method, "CLAIM:guess"))
        for guess in (Knock("guess/startd"), Answer(bytes(16))):
            with call(name, address).connection as client, pytest.raises(Refused):
                client.send_message(guess)
                client.receive_message()


def test_with_too_weak_a_credential(site, daemons):
    for file in site.directory.glob("spool/startd.sqlite*"):  # the startd keeps it locked
        shutil.copy(file, site.folder)
    with contextlib.closing(sqlite3.connect(site.folder / "startd.sqlite")) as store:
        root = Secret(store.execute("SELECT value FROM secret").fetchone()[0])
    (starter,) = (name for name in daemons if name.startswith("starter"))
    claim, supervision = (
        Credential.of(Capability.derive(root, purpose, starter.partition(".")[2]))
        for purpose in (Level.CLAIM, Level.SUPERVISION)
    )
    offer = Capability.derive(root, Level.MATCH, f"1//{int(site.now() // 1800)}").for_holder("x")
    tokens = [of_token(site.token("banned")), of_token(site.token("boss"))]
    for lacked in set(IMPLIED) - {Level.READ}:
        others = [level for level in IMPLIED if lacked not in with_implied([level])]
        tokens.append(of_token(site.token("boss", *others)))
    credentials = {
        "collector": tokens,
        "schedd": [*tokens, claim],
        "startd": [claim, Credential.of(offer)],
        starter: [claim, supervision],
    }
    denied = set()
    for name, weak_ones in credentials.items():
        for credential in weak_ones:
            with call(name, daemons[name]).authenticate(credential) as connection:
                for number, kind in enumerate(REQUESTS):
                    if kind.level not in connection.welcome.levels:
                        why = refusal(connection, Kind.OPEN, 2 * number + 1, kind)
                        if why.cause is Cause.PERMISSION:
                            denied.add(kind)
                        else:
                            assert "does not answer" in str(why)
    # The rest are answered by no port, only on a connection that their answerer has dialled.
    rest = {kind for kind in set(REQUESTS) - denied if kind.__name__ != "ServeClaim"}
    assert {kind.level for kind in rest} <= {Level.CLAIM, Level.DAEMON}
    for name in ("master", "negotiator", "startd", starter):
        with pytest.raises(Refused, match="does not accept"):
            call(name, daemons[name]).authenticate(of_token(site.token("boss")))


def advertise(site, token, **attributes):
    with call("collector", site.address("collector")).authenticate(of_token(token)) as collector:
        collector.call(Advertise(Changes([Listing(ClassAd(attributes))])))


def test_an_ad_needs_its_own_level_and_a_free_name(site):
    taken = site.collector.query("Machine")[0]["Name"]
    for token, kind, name, cause in [
        (site.token("ada"), "Machine", "new", "ADVERTISE_STARTD"),
        (site.token("execute+a", Level.ADVERTISE_STARTD), "Scheduler", "new", "ADVERTISE_SCHEDD"),
        (site.token("execute+a", Level.ADVERTISE_STARTD), "Machine", taken, "in use"),
    ]:
        with pytest.raises(Refused, match=cause):
            advertise(site, token, MyType=kind, Name=name)


def test_a_pilot_can_offer_itself_only_to_its_owner(site):
    token, slot = site.token("pilot+p1+ada"), {"MyType": "Machine", "Requirements": True}
    with pytest.raises(Refused, match="only as pilot-p1"):
        advertise(site, token, **slot, Name="slot9@node", Machine="node")
    advertise(site, token, **slot, Name="slot1@pilot-p1", Machine="pilot-p1")
    (ad,) = site.collector.query("Machine", 'Machine == "pilot-p1"')
    for user, welcome in (("ada@lab.test", True), ("bob@lab.test", False)):
        assert ad.symmetricMatch(ClassAd({"User": user, "Requirements": True})) is welcome


def test_an_annex_can_offer_itself_only_under_its_name_and_to_jobs_that_may_use_it(site):
    token, slot = site.token("pilot+p1.a_b+ada"), {"MyType": "Machine", "Requirements": True}
    for host in ("node", "i-1.annex-p2"):
        with pytest.raises(Refused, match=r"only as \S+annex-p1"):
            advertise(site, token, **slot, Name=host, Machine=host)
    advertise(site, token, **slot, Name="i-1.annex-p1", Machine="i-1.annex-p1", AnnexName="other")
    (ad,) = site.collector.query("Machine", 'AnnexName == "a_b"')
    for user, may, welcome in (("ada", True, True), ("ada", False, False), ("bob", True, False)):
        job = ClassAd({"User": f"{user}@lab.test", "MayUseAWS": may, "Requirements": True})
        assert ad.symmetricMatch(job) is welcome


def test_a_users_ad_cannot_divert_an_admin_command(site):
    host = site.config.text("FULL_HOSTNAME")
    advertise(site, site.token("ada"), MyType="Generic", Name="decoy", Machine=host)
    assert "no host named decoy" in site.run("mc_drain", "decoy", check=False).stderr
