"""Logging in by Kerberos, a certificate, Munge and a SciToken, from another host."""

import base64
import contextlib
import os
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from minicondor.classad import ClassAd
from minicondor.config import PoolFolder
from minicondor.config.loader import config_from_text
from minicondor.config.process_records import find_process
from minicondor.errors import MinicondorError
from minicondor.htcondor import AdType, Collector, ping, remote
from minicondor.htcondor.connection import Connection
from minicondor.logins import issuer_keys, munge
from minicondor.security import tls
from minicondor.security.capabilities import Secret
from minicondor.security.tokens import Token
from minicondor.testing import Pool
from minicondor.tools.lifecycle.shutdown import stop_pool
from minicondor.tools.lifecycle.startup import check_config
from minicondor.wire.address import Address
from minicondor.wire.collector import Advertise, Changes, Listing
from minicondor.wire.credentials import FetchToken
from minicondor.wire.handshake import Challenge, Login, Method, Proof, Welcome
from minicondor.wire.message import ConnectionLost, Refused
from minicondor.wire.queue import NewCluster
from tests.services.login_servers import AUDIENCE, REALM, Authority, Issuers, Kdc, Munged
from tests.services.servers import Relay, free_port

pytestmark = pytest.mark.services
METHODS = ["KERBEROS", "MUNGE", "SCITOKENS", "SSL"]
MAP = r"""
KERBEROS boss@CAMPUS.TEST root
MUNGE root ada
SSL "/O=Lab/CN=Ada Lovelace" ada
SSL "/O=Lab/CN=\xC3\x85sa (physics)" asa
SSL "^/O=Lab/OU=People/CN=(.*)$" \1
SCITOKENS https://localhost:{down}/down ada
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    top = tmp_path_factory.mktemp("site")
    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name in ("KRB5_CONFIG", "KRB5_KDC_PROFILE"):
            patch.setenv(name, str(top / "krb5.conf"))
        patch.setenv("KRB5CCNAME", str(top / "no-ticket"))
        patch.setenv("NO_PROXY", "*")
        site = SimpleNamespace(top=top, ca=Authority(top / "ca"), down=free_port())
        site.kdc = stack.enter_context(Kdc(top))
        site.munged = stack.enter_context(Munged(top / "server", b"k"))
        site.clients_munged = stack.enter_context(Munged(top / "client", b"k"))
        host = site.ca.issue("CN=localhost", host="localhost")
        site.issuers = stack.enter_context(Issuers(host))
        lines = [
            rf"SCITOKENS ^{site.issuers.url}/{name},(.*)$ \1"
            for name in ("good", "oauth", "slow", "cut", "failing", "plain")
        ]
        site.map = top / "map"
        site.map.write_text(MAP.format(down=site.down) + "\n".join(lines))
        site.knobs = {
            "FULL_HOSTNAME": "localhost",
            "UID_DOMAIN": "lab.test",
            "CERTIFICATE_MAPFILE": site.map,
            "KERBEROS_SERVER_KEYTAB": site.kdc.keytab,
            "AUTH_SSL_SERVER_CERTFILE": host,
            "AUTH_SSL_SERVER_CAFILE": site.ca.file,
        }
        site.pool = Pool(
            DAEMON_LIST="MASTER COLLECTOR SCHEDD",
            SEC_DEFAULT_AUTHENTICATION_METHODS=", ".join(METHODS),
            SEC_ADMINISTRATOR_AUTHENTICATION_METHODS="KERBEROS",
            ALLOW_ADMINISTRATOR="ada@lab.test",
            AUTH_SSL_CLIENT_CAFILE=site.ca.file,
            MUNGE_SOCKET=site.munged.socket,
            SCITOKENS_SERVER_AUDIENCE=AUDIENCE,
            **site.knobs,
        )
        stack.enter_context(site.pool)
        yield site
        assert "BUG" not in site.pool.logs()


def address_of(pool, daemon="schedd"):
    port = Address.parse(find_process(PoolFolder(pool.directory), daemon).address).port
    return Address("localhost", port)


class Laptop:
    """A host with no token, and with Ada's credentials for every method."""

    def __init__(self, site, folder, monkeypatch):
        self.site, self.folder, self.setenv = site, folder, monkeypatch.setenv
        self.setenv("MINICONDOR_POOL", str(folder / "pool"))
        self.setenv("KRB5CCNAME", str(folder / "ticket"))
        self.setenv("BEARER_TOKEN", site.issuers.token())
        self.set(
            AUTH_SSL_CLIENT_CAFILE=site.ca.file,
            AUTH_SSL_CLIENT_CERTFILE=site.ca.issue("CN=Ada Lovelace,O=Lab"),
            MUNGE_SOCKET=site.clients_munged.socket,
        )
        site.kdc.kinit("ada")

    def set(self, **knobs):
        for name, value in knobs.items():
            self.setenv(f"_CONDOR_{name}", str(value))

    def connect(self, methods, address=None):
        self.set(SEC_CLIENT_AUTHENTICATION_METHODS=methods)
        return remote.log_in("schedd", address or address_of(self.site.pool), PoolFolder.locate())

    def identity(self, methods):
        with self.connect(methods) as connection:
            return connection.welcome.identity

    def failure(self, methods, address=None):
        with pytest.raises(MinicondorError) as caught:
            self.connect(methods, address)
        return str(caught.value)

    def run(self, *command, status=0):
        done = subprocess.run(map(str, command), capture_output=True, text=True, cwd=self.folder)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture
def laptop(site, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "_stalls", {})
    return Laptop(site, tmp_path, monkeypatch)


@contextlib.contextmanager
def in_background(function, *arguments):
    with ThreadPoolExecutor(1) as executor:
        yield executor.submit(function, *arguments)


# Every method


@pytest.mark.parametrize("method", METHODS)
def test_mc_ping_shows_the_method_the_identity_and_the_levels(site, laptop, method):
    laptop.set(SEC_CLIENT_AUTHENTICATION_METHODS=method)
    pool = address_of(site.pool, "collector").place
    said = laptop.run("mc_ping", "-pool", pool, "-type", "schedd", "-verbose", "WRITE")
    name = {
        "KERBEROS": f"ada@{REALM}",
        "MUNGE": "root",
        "SCITOKENS": f"{site.issuers.url}/good,ada",
        "SSL": "/O=Lab/CN=Ada Lovelace",
    }[method]
    assert f"Authenticated as: {name}\n" in said
    assert f"WRITE succeeded as ada@lab.test, using {method}." in said
    assert f"Levels: {'ADMINISTRATOR ' * (method == 'KERBEROS')}READ WRITE\n" in said


def test_a_schedd_is_known_by_the_name_in_its_ad(site, laptop):
    pool = address_of(site.pool, "collector").place
    laptop.set(SEC_CLIENT_AUTHENTICATION_METHODS="SSL")
    assert "cannot" not in laptop.run("mc_q", "-pool", pool, "-global")
    (ad,) = Collector(pool).query(AdType.Schedd, projection=["Name", "MyAddress"])
    assert ping(ad, "WRITE")["AuthMethods"] == "SSL"


@contextlib.contextmanager
def man_in_the_middle(site, folder, *, poses):
    """It has a certificate of its own. It passes the login on, or ends it with its own Welcome."""
    (folder / "identity").write_bytes(tls.new_identity())
    seen = []

    def serve():
        stream = tls.server_context(folder / "identity").wrap_socket(listener.accept()[0], True)
        server, greeting, _ = remote.call("schedd", address_of(site.pool))
        with Connection(stream, "client") as client, server:
            client.send_message(greeting)
            server.send_message(client.receive_message(Login))
            client.send_message(server.receive_message(Challenge))
            seen.append(client.receive_message(Proof))
            if poses:
                return client.send_message(Welcome("ada@lab.test", ["WRITE"], seen[0].mac))
            server.send_message(seen[0])
            return client.write(server.read().pack())

    with socket.create_server(("127.0.0.1", 0)) as listener, in_background(serve) as serving:
        listener.settimeout(60)
        yield Address("localhost", listener.getsockname()[1]), seen
        serving.result()


@pytest.mark.parametrize("method", METHODS)
def test_a_login_cannot_be_relayed(site, laptop, tmp_path, method):
    with man_in_the_middle(site, tmp_path, poses=False) as (address, _):
        assert "made for another connection" in laptop.failure(method, address)


@pytest.mark.parametrize("method", METHODS)
def test_nobody_can_pose_as_the_server(site, laptop, tmp_path, method):
    with man_in_the_middle(site, tmp_path, poses=True) as (address, seen):
        assert "something may be posing as it" in laptop.failure(method, address)
    assert os.environ["BEARER_TOKEN"][-40:].encode() not in base64.b64decode(seen[0].credential)


@pytest.mark.parametrize("method", METHODS)
def test_a_login_that_is_cut_says_so_and_the_next_works(site, laptop, monkeypatch, method):
    def cut(pending, credential):
        pending.connection.stream.shutdown(socket.SHUT_RDWR)
        return authenticate(pending, credential)

    authenticate = remote.PendingConnection.authenticate
    with monkeypatch.context() as patch:
        patch.setattr(remote.PendingConnection, "authenticate", cut)
        with pytest.raises(ConnectionLost, match=f"{method}: (lost )?the schedd"):
            laptop.connect(method)
    assert laptop.identity(method) == "ada@lab.test"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("opening", [b"", b"\x16\x03\x01" + b"x" * 500])
def test_nonsense_is_refused(site, method, opening):
    with remote.call("schedd", address_of(site.pool)).connection as server, pytest.raises(Refused):
        server.send_message(Login(Method(method), opening))
        server.receive_message(Challenge)
        server.introduce(Proof(1, Method(method), "bm9uc2Vuc2U="))


def test_a_failure_says_why_each_method_failed(site, laptop):
    laptop.run("kdestroy")
    laptop.setenv("BEARER_TOKEN", site.issuers.token(exp=time.time() - 100))
    laptop.set(
        SEC_DEFAULT_AUTHENTICATION_METHODS="KERBEROS, SSL, SCITOKENS, MUNGE",
        AUTH_SSL_CLIENT_CERTFILE=site.ca.issue("CN=Ada Lovelace II,O=Lab"),
        MUNGE_SOCKET=laptop.folder / "nothing",
    )
    lines = laptop.run("mc_ping", "-address", address_of(site.pool), status=1).splitlines()
    assert "cannot log in to the schedd" in lines[0]
    reasons = dict(line.strip().split(": ", 1) for line in lines[1:])
    assert list(reasons) == ["KERBEROS", "SSL", "SCITOKENS", "MUNGE", "IDTOKENS"]
    assert "kinit" in reasons["KERBEROS"]
    assert "'/O=Lab/CN=Ada Lovelace II' is not mapped" in reasons["SSL"]
    assert "expired" in reasons["SCITOKENS"]
    assert "nothing" in reasons["MUNGE"]
    assert "no token" in reasons["IDTOKENS"]


def test_the_next_method_is_tried(laptop):
    laptop.run("kdestroy")
    with laptop.connect("KERBEROS, IDTOKENS, SSL, MUNGE") as connection:
        assert connection.method == "SSL"


def test_a_broken_map_file_lets_nobody_in_and_is_not_shown(site, laptop):
    whole = site.map.read_text()
    try:
        site.map.write_text(f"SSL private words of the owner\n{whole}")
        said = laptop.failure("KERBEROS, SSL")
    finally:
        site.map.write_text(whole)
    assert said.count("cannot use its map file") == 2 and "private" not in said
    assert f"{site.map}, line 1" in site.pool.logs("schedd")


def test_no_secret_is_kept_or_shown(site, laptop):
    secret = os.environ["BEARER_TOKEN"].rpartition(".")[2]
    assert laptop.identity("SCITOKENS") == laptop.identity("MUNGE")
    laptop.setenv("BEARER_TOKEN", os.environ["BEARER_TOKEN"].replace(".", ".x", 1))
    assert secret not in laptop.failure("SCITOKENS")
    (site.pool.folder / "one.dag").write_text("JOB a {\nexecutable = /bin/true\n}\n")
    site.pool.run("mc_submit_dag", "one.dag")
    ads = site.pool.run("mc_q", "-long").stdout
    site.pool.run("mc_rm", "-all")
    assert "Environment" in ads and secret not in ads
    for path in filter(Path.is_file, site.pool.directory.rglob("*")):
        with contextlib.suppress(FileNotFoundError):
            content = path.read_bytes()
            assert secret.encode() not in content and b"MUNGE:Aw" not in content, path


# Kerberos


def test_jobs_and_dags_go_on_without_the_ticket_or_the_kdc(site, laptop, tmp_path):
    methods = {"SEC_DEFAULT_AUTHENTICATION_METHODS": "KERBEROS, SSL"}
    with Pool(tmp_path, **methods, **site.knobs) as pool:
        daemons = [Path(f"/proc/{pool.pids(name)[0]}/maps") for name in ("schedd", "startd")]
        assert not any("gssapi" in maps.read_text() for maps in daemons)
        pool.script("wait", f"#!/bin/sh\nuntil [ -e {tmp_path}/go ]; do sleep 0.1; done\n")
        (tmp_path / "job.sub").write_text("executable = wait\nlog = job.log\nqueue\n")
        (tmp_path / "two.dag").write_text("JOB a job.sub\nJOB b job.sub\nPARENT a CHILD b\n")
        site.kdc.kinit("boss")
        laptop.set(**methods)
        where = "-pool", address_of(pool, "collector").place, "-name", "localhost"
        assert "1 job(s) submitted" in laptop.run("mc_submit", *where, "job.sub")
        assert f"'boss@{REALM}' logged in by KERBEROS, as root@lab.test" in pool.logs("schedd")
        dag = pool.submit_dag("two.dag")
        pool.wait_until(lambda: len(pool.schedd.query("JobStatus == 2")) == 3)
        assert "only KERBEROS, SSL, IDTOKENS" in laptop.failure("MUNGE", address_of(pool))
        laptop.run("kdestroy")
        site.kdc.stop()
        try:
            pool.kill("shadow")
            pool.kill("schedd")
            (tmp_path / "go").touch()
            pool.wait_for_empty_queue()
        finally:
            site.kdc.start()
        ended = [ad for ad in pool.schedd.history() if ad["ClusterId"] != dag.cluster]
        assert [(ad["ExitCode"], ad["NumJobStarts"]) for ad in ended] == [(0, 1)] * 3
        assert pool.ad(dag)["ExitCode"] == 0


@pytest.mark.parametrize(("name", "why"), [("ada/admin", "not mapped"), ("root", "only a line")])
def test_some_principals_are_nobody(site, laptop, name, why):
    site.kdc.kinit(name)
    assert why in laptop.failure("KERBEROS")


def test_a_missing_keytab_is_warned_of(site):
    knobs = f"SEC_DEFAULT_AUTHENTICATION_METHODS = KERBEROS\nKERBEROS_SERVER_KEYTAB = {site.top}/no"
    (warning,) = check_config(config_from_text(knobs))
    assert "nobody can log in by KERBEROS" in warning and "KERBEROS_SERVER_KEYTAB" in warning


def test_an_expired_ticket(site, laptop):
    site.kdc.kinit("ada", "-l", "1s")
    time.sleep(7)  # Kerberos accepts it for as long again as clocks may differ
    assert "expired" in laptop.failure("KERBEROS")


def test_a_submit_host_that_joined_has_its_own_rules(site, laptop, tmp_path):
    (tmp_path / "realms").write_text(f"{REALM} = campus.test\n")
    knobs = site.knobs | {"KERBEROS_MAP_FILE": tmp_path / "realms", "FULL_HOSTNAME": "submit"}
    principal = {"KERBEROS_SERVER_PRINCIPAL": f"host/localhost@{REALM}"}
    laptop.set(**knobs, **principal, SEC_DEFAULT_AUTHENTICATION_METHODS="KERBEROS")
    invitation = site.pool.run("minicondor", "invite", "--submit").stdout
    join = ["minicondor", "join", "--nat", "--name", "submit"]
    subprocess.run(join, input=invitation.encode(), check=True)
    try:
        (ad,) = site.pool.collector.query(AdType.Schedd, 'Machine == "submit"')
        address = Address.parse(ad["MyAddress"])
        assert address.route and "IsFlocking" not in ad
        with laptop.connect("KERBEROS", address) as schedd:
            assert schedd.welcome.identity == "ada@campus.test"
            with pytest.raises(Refused, match="ask the collector"):
                schedd.call(FetchToken())
    finally:
        stop_pool(PoolFolder.locate(), fast=True)


def test_the_servers_own_realm_comes_from_its_keytab(laptop, monkeypatch):
    def send_altered(connection, message):
        if isinstance(message, Login):  # a ticket names its service in plain text
            assert REALM.encode() in message.opening
            message.opening = message.opening.replace(REALM.encode(), b"ABROAD.TEST")
        send(connection, message)

    send = Connection.send_message
    monkeypatch.setattr(Connection, "send_message", send_altered)
    assert laptop.identity("KERBEROS") == "ada@lab.test"


def test_a_ticket_for_another_host(site, laptop):
    elsewhere = address_of(site.pool)._replace(host="127.0.0.1")
    assert "the server refused the ticket" in laptop.failure("KERBEROS", elsewhere)


def test_a_kdc_that_is_down_or_cut(site, laptop, tmp_path):
    laptop.setenv("KRB5_CONFIG", str(site.kdc.write_config(tmp_path / "down", free_port())))
    assert "Cannot contact any KDC" in laptop.failure("KERBEROS")
    with Relay(site.kdc.port) as relay:
        laptop.setenv("KRB5_CONFIG", str(site.kdc.write_config(tmp_path / "cut", relay.port)))
        relay.cut(answered=50, times=10)
        assert "Cannot contact any KDC" in laptop.failure("KERBEROS")
        assert relay.cuts


def test_a_kdc_that_hangs_is_waited_for_once(site, laptop, tmp_path, monkeypatch):
    """libkrb5 would wait for half a minute, so this KDC hangs up after a while."""
    monkeypatch.setattr(remote, "STALL_TIME", 0.1)

    def hang():
        with kdc, kdc.accept()[0]:
            time.sleep(0.2)

    with socket.create_server(("127.0.0.1", 0)) as kdc, in_background(hang):
        kdc.settimeout(60)
        hanging = site.kdc.write_config(tmp_path / "hanging", kdc.getsockname()[1])
        laptop.setenv("KRB5_CONFIG", str(hanging))
        assert laptop.identity("KERBEROS, SSL") == "ada@lab.test"
    laptop.setenv("KRB5_CONFIG", str(site.top / "krb5.conf"))
    with laptop.connect("KERBEROS, SSL") as second, laptop.connect("KERBEROS") as third:
        assert (second.method, third.method) == ("SSL", "KERBEROS")


# Certificates


def test_a_pool_that_trusts_no_authority_is_warned(site):
    knobs = site.knobs | {"SEC_DEFAULT_AUTHENTICATION_METHODS": "SSL"}
    for file, why in {"": "no authority is trusted", site.map: "no PEM certificate"}.items():
        lines = (f"{k} = {v}" for k, v in (knobs | {"AUTH_SSL_SERVER_CAFILE": file}).items())
        (warning,) = check_config(config_from_text("\n".join(lines)))
        assert why in warning


def test_a_subject_is_spelled_as_in_htcondor(site, laptop):
    laptop.set(AUTH_SSL_CLIENT_CERTFILE=site.ca.issue("CN=\u00c5sa (physics),O=Lab"))
    assert laptop.identity("SSL") == "asa@lab.test"


def test_wrong_certificates(site, laptop, tmp_path):
    subject, stranger = "CN=Ada Lovelace,O=Lab", Authority(tmp_path / "stranger")
    for certificate, why in [
        (site.ca.issue(subject, days=-2), "certificate has expired"),
        (stranger.issue(subject), "unable to get local issuer"),
        (site.ca.issue("CN=root,OU=People,O=Lab"), "only a line that says so"),
        (site.ca.issue("O=Lab/CN=Ada Lovelace"), "is not mapped"),
        (site.ca.file, "not a PEM certificate and its key"),
        (tmp_path / "missing", "No such file"),
    ]:
        laptop.set(AUTH_SSL_CLIENT_CERTFILE=certificate)
        assert why in laptop.failure("SSL")


@pytest.mark.parametrize("method", ["SSL", "SCITOKENS"])
def test_nothing_is_sent_to_a_server_that_is_not_trusted(site, laptop, monkeypatch, method):
    monkeypatch.delattr(remote.PendingConnection, "authenticate")  # which would send the Proof
    elsewhere = address_of(site.pool)._replace(host="127.0.0.1")
    assert "mismatch" in laptop.failure(method, elsewhere)
    laptop.set(AUTH_SSL_CLIENT_CAFILE=Authority(laptop.folder / "other").file)
    assert "the server's certificate is not trusted" in laptop.failure(method)


# Munge


def test_a_credential_of_another_cluster(laptop, tmp_path):
    with Munged(tmp_path / "other", b"x") as other:
        laptop.set(MUNGE_SOCKET=other.socket)
        assert "Invalid credential" in laptop.failure("MUNGE")


def test_an_expired_credential(laptop, monkeypatch):
    def late(pending, credential):
        time.sleep(2.1)
        return authenticate(pending, credential)

    authenticate = remote.PendingConnection.authenticate
    monkeypatch.setattr(munge, "LIFETIME", 1)
    monkeypatch.setattr(remote.PendingConnection, "authenticate", late)
    assert "Expired credential" in laptop.failure("MUNGE")


def test_only_root_or_the_user_can_read_a_credential(site):
    config = config_from_text(f"MUNGE_SOCKET = {site.munged.socket}")
    payload = Secret(b"secret")
    with pytest.raises(MinicondorError, match="neither root nor you"):
        munge.seal(config, "", payload, lambda _: b"1234")
    credential = munge.seal(config, "", payload, lambda _: b"0")
    read = subprocess.check_output(["unmunge", "-S", site.munged.socket], input=credential)
    assert b"UID_RESTRICTION: root (0)" in read


def test_a_munged_that_hangs_or_dies_delays_only_munge(site, laptop):
    def munge_login():
        with pytest.raises(Refused) as caught:
            remote.call("schedd", address_of(site.pool)).authenticate_by(Method.MUNGE, config, "")
        return str(caught.value)

    def logins_sent():
        return len(schedd.net_connections("tcp")) - idle

    config = config_from_text(f"MUNGE_SOCKET = {site.clients_munged.socket}")
    schedd = psutil.Process(site.pool.pids("schedd")[0])
    idle, threads = len(schedd.net_connections("tcp")), schedd.num_threads()
    site.munged.process.send_signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(12) as executor:
            waiting = [executor.submit(munge_login) for _ in range(12)]
            site.pool.wait_until(lambda: logins_sent() >= 10)
            assert laptop.identity("SSL") == "ada@lab.test"
            assert not all(each.done() for each in waiting)
            assert schedd.num_threads() < threads + 6
            site.munged.stop()  # in the middle of a call
            site.munged.socket.unlink()
            assert all("munged did not" in w.result() or "in 15 s" in w.result() for w in waiting)
    finally:
        site.munged.stop()
        site.munged.start()
    assert laptop.identity("MUNGE") == "ada@lab.test"


# SciTokens


def test_good_tokens(site, laptop):
    for terms in [
        {"algorithm": "RS256"},
        {"issuer": "oauth"},
        {"aud": ["other", "https://wlcg.cern.ch/jwt/v1/any"]},
        {"scope": "openid compute.create compute.modify compute.cancel"},
    ]:
        laptop.setenv("BEARER_TOKEN", site.issuers.token(**terms))
        with laptop.connect("SCITOKENS") as connection:
            assert connection.welcome.levels == ["READ", "WRITE"]


def test_wrong_tokens(site, laptop):
    for terms, why in [
        ({"key": ec.generate_private_key(ec.SECP256R1())}, "signature is wrong"),
        ({"kid": "RS256"}, "signature is wrong"),
        ({"kid": "unknown"}, "does not list the token's key"),
        ({"algorithm": "HS256", "key": "k" * 32}, "RS256 or ES256"),
        ({"exp": None}, "missing required field `exp`"),
        ({"nbf": time.time() + 500}, "not valid for another"),
        ({"aud": "https://other.test"}, f"SCITOKENS_SERVER_AUDIENCE is {AUDIENCE}"),
        ({"scope": "storage.read:/ compute.create"}, "no scope for a pool"),
        ({"sub": "condor"}, "only a line that says so"),
        ({"sub": "ada\n"}, "control characters"),
        ({"issuer": "unnamed"}, "is not named in"),
        ({"issuer": "good/../unnamed"}, "is not named in"),
        ({"issuer": "failing"}, "answers 503"),
        ({"issuer": "cut"}, "cannot get the keys"),
        ({"issuer": "plain"}, "is not https"),
        ({"iss": f"https://localhost:{site.down}/down"}, "cannot get the keys"),
    ]:
        laptop.setenv("BEARER_TOKEN", site.issuers.token(**terms))
        assert why in laptop.failure("SCITOKENS")
    assert not any("unnamed" in path for path in site.issuers.requests)


def test_a_token_limits_the_connection_and_what_is_fetched_with_it(site, laptop):
    expires = int(time.time()) + 300
    laptop.setenv("BEARER_TOKEN", site.issuers.token(scope="compute.read", exp=expires))
    with laptop.connect("SCITOKENS") as schedd:
        with pytest.raises(Refused, match="the token's scopes"):
            schedd.call(NewCluster())
        claims = Token.parse(schedd.call(FetchToken()).token.value.decode()).claims
    assert claims.levels == {"READ"} and claims.expires <= expires
    laptop.setenv("BEARER_TOKEN", site.issuers.token(exp=time.time() + 3))
    with laptop.connect("SCITOKENS") as schedd, pytest.raises(ConnectionLost):
        schedd.read()


def test_a_schedd_that_flocks_here_is_sent_no_token(site, laptop):
    """It has a good certificate for the name that it gives itself."""
    pool = address_of(site.pool, "collector").place
    ad = {"MyType": "Scheduler", "Name": "guest", "Machine": "localhost", "IsFlocking": False}
    ad["MyAddress"] = str(address_of(site.pool))
    who = "-identity", "flock+guest@lab.test", "-authz", "ADVERTISE_SCHEDD"
    token = Token.parse(site.pool.run("mc_token_create", *who).stdout.strip())
    address, folder = address_of(site.pool, "collector"), PoolFolder.locate()
    with remote.connect_with_token("collector", address, folder, token) as guest:
        guest.call(Advertise(Changes([Listing(ClassAd(ad))], []), while_connected=True))
        laptop.set(SEC_CLIENT_AUTHENTICATION_METHODS="SCITOKENS")
        job = site.pool.submit(shell="true", hold=True)
        for which in ("-name guest", "-global -allusers -af Owner"):
            said = laptop.run("mc_q", "-pool", pool, *which.split(), status=1)
            assert "it only flocks to this pool" in said
        assert said.startswith("root\nguest: ")  # the pool's own schedd is still listed
        site.pool.remove(job)


def test_a_token_is_discovered(site, laptop, tmp_path):
    def store(path, user):
        path.write_text(f"\ufeff{site.issuers.token(sub=user)}\r\n")
        return path

    laptop.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    laptop.setenv("BEARER_TOKEN_FILE", str(store(tmp_path / "named", "bob")))
    store(tmp_path / f"bt_u{os.geteuid()}", "cy")
    found = [laptop.identity("SCITOKENS")]
    for variable in ("BEARER_TOKEN", "BEARER_TOKEN_FILE"):
        laptop.setenv(variable, "")
        found.append(laptop.identity("SCITOKENS"))
    os.chown(tmp_path / f"bt_u{os.geteuid()}", 1234, 1234)
    assert "belongs to another user" in laptop.failure("SCITOKENS")
    laptop.set(SCITOKENS_FILE=store(tmp_path / "knob", "di"))
    found.append(laptop.identity("SCITOKENS"))
    assert found == [f"{user}@lab.test" for user in ("ada", "bob", "cy", "di")]


def test_a_slow_issuer_delays_no_other(site, laptop, tmp_path):
    def slow_login():
        pending = remote.call("schedd", address_of(site.pool))
        with contextlib.suppress(Refused):
            pending.authenticate_by(Method.SCITOKENS, config, "localhost").stream.close()

    (tmp_path / "slow").write_text(site.issuers.token("slow"))
    config = config_from_text(
        f"SCITOKENS_FILE = {tmp_path / 'slow'}\nAUTH_SSL_CLIENT_CAFILE = {site.ca.file}"
    )
    threads = [threading.Thread(target=slow_login) for _ in range(8)]
    for thread in threads:
        thread.start()
    site.pool.wait_until(lambda: any("slow" in path for path in site.issuers.requests))
    assert laptop.identity("SCITOKENS") == "ada@lab.test"
    site.issuers.resume.set()
    for thread in threads:
        thread.join()
    assert site.issuers.requests.count("/slow/.well-known/openid-configuration") == 1


async def test_keys_are_kept_refreshed_and_given_up(site, monkeypatch):
    async def run_blocking(queue, work):
        return work()

    async def key_after(seconds, id="ES256"):
        clock.append(clock[-1] + seconds)
        return await issuer_keys.public_key(server, f"{site.issuers.url}/kept", id)

    def down(config, issuer):
        raise issuer_keys.LoginFailed("down")

    clock, config = [0], config_from_text(f"AUTH_SSL_CLIENT_CAFILE = {site.ca.file}")
    server = SimpleNamespace(config=config, now=lambda: clock[-1], run_blocking=run_blocking)
    assert await key_after(0) is await key_after(1)
    site.issuers.keys["ES256-new"] = ec.generate_private_key(ec.SECP256R1())
    with pytest.raises(MinicondorError, match="does not list"):
        await key_after(1, "ES256-new")
    assert site.issuers.requests.count("/kept/jwks") == 1
    assert await key_after(issuer_keys.RETRY_INTERVAL, "ES256-new")
    del site.issuers.keys["ES256-new"]
    with pytest.raises(MinicondorError, match="does not list"):
        await key_after(issuer_keys.REFRESH_INTERVAL + 1, "ES256-new")
    monkeypatch.setattr(issuer_keys, "_fetch_keys", down)
    assert await key_after(86400)
    with pytest.raises(MinicondorError, match="down"):
        await key_after(issuer_keys.MAX_KEY_AGE)
