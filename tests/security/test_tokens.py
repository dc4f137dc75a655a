import json
import re
from pathlib import Path

import psutil
import pytest
from jwt.utils import base64url_encode

from minicondor.config import PoolFolder
from minicondor.config.loader import config_from_text
from minicondor.errors import MinicondorError
from minicondor.htcondor.remote import call, connect_with_token
from minicondor.security.authorization import check_lists, levels_of
from minicondor.security.capabilities import Secret
from minicondor.security.keys import derive_key
from minicondor.security.levels import Level
from minicondor.security.revocation import check_not_expired_or_revoked
from minicondor.security.token_files import store_token, stored_tokens
from minicondor.security.tokens import Claims, Token
from minicondor.wire.collector import QueryAds
from minicondor.wire.credentials import FetchToken, Pending, Petition, Recheck, RevokePilot
from minicondor.wire.handshake import Credential, Method
from minicondor.wire.message import ConnectionLost, Refused
from minicondor.wire.queue import NewCluster

READ, WRITE = Level.READ, Level.WRITE


def log_in(site, token, daemon="collector"):
    credential = Credential(Method.TOKEN, token.claims.text, token.signature)
    return call(daemon, site.address(daemon)).authenticate(credential)


def fetch(site, token, **wishes):
    with log_in(site, token) as collector:
        return Token.parse(collector.call(FetchToken(**wishes)).token.value.decode())


@pytest.mark.parametrize(
    ("key", "jti", "signature"),
    [
        ("POOL", "feb8028600d3e475dc0d2e05ea4021b9", "f5311e8caf062fe7a376133bf585de9c29ff6a30"),
        ("lab", "163db71fc9cfc822b9886491fd845691", "617bbaf7598e58789953368f3b1e2a59897d482c"),
    ],
)
def test_our_signature_is_that_of_condor_token_create(key, jti, signature):
    header = f'{{"alg":"HS256","kid":"{key}"}}'
    payload = (
        f'{{"exp":1798195143,"iat":1798195083,"iss":"example.test","jti":"{jti}",'
        r'"scope":"condor:\/READ condor:\/WRITE","sub":"alice@example.test"}'
    )
    claims = Claims.parse(
        ".".join(base64url_encode(p.encode()).decode() for p in (header, payload))
    )
    secret = derive_key(key, bytes.fromhex("98ecf5aaf3f9fbbc8a80f5aa87"))
    assert claims.signature(secret).value.hex().startswith(signature)
    assert claims.levels == {READ, WRITE}


def test_a_named_key_signs_a_token_with_scopes_and_a_lifetime(site, elsewhere):
    create = [
        "mc_token_create",
        "-identity",
        "ada",
        "-authz",
        "read",
        "-lifetime",
        600,
        "-key",
        "lab",
    ]
    assert "-new-key makes another" in site.run(*create, check=False).stderr
    token, laptop = site.run(*create, "-new-key").stdout.strip(), elsewhere()
    store_token(laptop.tokens / "lab", token)
    listed = laptop.run("mc_token_list")
    payload = json.loads(re.search(r"Payload: (\S+)", listed)[1])
    assert (payload["sub"], payload["exp"] - payload["iat"]) == ("ada@lab.test", 600)
    assert '"kid":"lab"' in listed and token.rpartition(".")[2] not in listed
    said = laptop.run("mc_ping", "-pool", site.address("collector"), "READ", "WRITE", check=False)
    assert "READ succeeded as ada@lab.test" in said and "get one with -authz WRITE" in said


@pytest.mark.parametrize(
    ("user", "terms", "cause"),
    [
        ("ada", {"age": 100, "lifetime": 10}, "expired .* ago; get a new one"),
        ("gone", {}, "revoked by SEC_TOKEN_REVOCATION_EXPR; get a new one"),
        ("ada", {"key_name": "lost"}, "key 'lost'.* is unknown .*; get"),
        ("ada", {"issuer": "other.test"}, "wrong issuer.*other.test.*; get one"),
        ("ada", {"key": Secret(bytes(32))}, "another pool's key; get a new one"),
    ],
)
def test_a_refusal_names_its_cause_and_the_fix(site, tmp_path, user, terms, cause):
    token = site.token(user, **terms)
    with pytest.raises(Refused, match=cause):
        log_in(site, token)
    store_token(tmp_path / "tokens.d" / "mine", token.reveal())
    with pytest.raises(Refused, match=cause):
        connect_with_token("collector", site.address("collector"), PoolFolder(tmp_path))


def test_a_missing_scope_is_told_apart_from_a_denial(site):
    for token, cause in [
        (site.token("ada", READ), "scope missing .* -authz WRITE"),
        (site.token("reader"), "DENY_WRITE"),
    ]:
        with log_in(site, token, "schedd") as schedd, pytest.raises(Refused, match=cause):
            schedd.call(NewCluster())


def test_a_good_token_is_found_behind_a_revoked_one(site, tmp_path):
    store_token(tmp_path / "tokens.d" / "a", site.token("gone").reveal())
    store_token(tmp_path / "tokens.d" / "b", site.token("ada").reveal())
    with connect_with_token("collector", site.address("collector"), PoolFolder(tmp_path)) as line:
        assert line.welcome.identity == "ada@lab.test"


def test_allow_and_deny_go_by_identity():
    config = config_from_text("ALLOW_WRITE = *@a.test/*\nDENY_READ = eve@*\nFLOCK_FROM = b.test")
    assert levels_of("ada@a.test", config, "root") == {READ, WRITE}
    assert levels_of("eve@a.test", config, "root") == set()
    assert levels_of("condor@b.test", config, "root") == {READ, Level.ADVERTISE_SCHEDD}
    with pytest.raises(MinicondorError, match="not by host"):
        check_lists(config_from_text("DENY_WRITE = *.evil.test"))


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ('SEC_TOKEN_REVOCATION_EXPR = kid == "x"', "neither true nor false"),
        ("SEC_TOKEN_MAX_AGE = 50", "older than SEC_TOKEN_MAX_AGE"),
    ],
)
def test_rules_that_revoke_a_token(site, tmp_path, setting, complaint):
    config = config_from_text(f"LOCAL_DIR = {tmp_path}\n{setting}")
    with pytest.raises(MinicondorError, match=complaint):
        check_not_expired_or_revoked(site.token("ada", age=100).claims, config, site.now())


def test_a_fetched_token_has_no_more_levels_than_its_client(site):
    parent = site.token("ada", READ, lifetime=100)
    child = fetch(site, parent, lifetime=9999).claims
    assert (child.identity, child.levels) == ("ada@lab.test", {READ})
    assert child.expires <= parent.claims.expires
    for wish in ({"levels": [WRITE]}, {"user": "bob@lab.test"}, {"pilot": "a"}, {"key": "lab"}):
        with pytest.raises(Refused):
            fetch(site, parent, **wish)
    submit_host = site.token("submit+a", Level.ADVERTISE_SCHEDD)
    assert fetch(site, submit_host, user="bob@lab.test").claims.levels == {READ, WRITE}
    assert fetch(site, submit_host, user="root@lab.test").claims.levels == {READ}
    with pytest.raises(Refused, match="acting for others"):
        fetch(site, site.token("flock+a", Level.ADVERTISE_SCHEDD), user="bob@lab.test")


@pytest.mark.parametrize("flag", ["--id", "--identity"])
def test_revoking_ends_open_connections_and_what_was_fetched(site, flag):
    token = site.token(f"lost{flag}")
    child = fetch(site, token)
    with log_in(site, token) as first, log_in(site, child, "schedd") as second:
        first.call(QueryAds(limit=0))
        site.run("minicondor", "revoke", flag, token.claims.id if flag == "--id" else f"lost{flag}")
        for connection in (first, second):
            with pytest.raises(ConnectionLost):
                connection.call(FetchToken())
    with pytest.raises(Refused, match="was revoked"):
        log_in(site, token)
    fetch(site, site.token(f"lost{flag}"))


def test_a_user_can_revoke_their_own_pilots_token_and_nothing_else(site):
    ada, bob = site.token("ada"), site.token("bob")
    ended, other, bobs = (
        fetch(site, owner, pilot=id) for owner, id in ((ada, "1.x"), (ada, "2.x"), (bob, "1.x"))
    )
    for owner, id in ((ada, "1.x"), (site.token("*"), "2.x")):
        with log_in(site, owner) as collector:
            collector.call(RevokePilot(id))
    with pytest.raises(Refused, match="was revoked"):
        log_in(site, ended)
    for token in (ada, other, bobs):
        with log_in(site, token) as collector:
            collector.call(QueryAds(limit=0))


def test_a_new_revocation_expression_ends_open_connections(site, tmp_path):
    (file := tmp_path / "config").write_text("")
    with type(site)(MINICONDOR_CONFIG=file, DAEMON_LIST="MASTER COLLECTOR") as pool:
        token = pool.token("ada")
        with log_in(pool, token) as line:
            file.write_text(f'SEC_TOKEN_REVOCATION_EXPR = jti == "{token.claims.id}"\n')
            pool.run("mc_reconfig")
            with pytest.raises(ConnectionLost, match=r"closed|reset"):
                line.read()
        pool.wait_until(lambda: pool.pids("collector") and pool.collector.query())
        with pytest.raises(Refused, match="revoked by SEC_TOKEN_REVOCATION_EXPR"):
            log_in(pool, token)


def test_a_connection_ends_when_its_token_expires(site):
    with log_in(site, site.token("ada", lifetime=3)) as line, pytest.raises(ConnectionLost):
        line.read()


def test_a_request_waits_for_approval(site, elsewhere):
    laptop, place = elsewhere(), site.address("collector")
    flags = ["-pool", place, "-identity", "ada", "-authz", "WRITE", "-token", "lab"]
    with laptop.start("mc_token_request", *flags) as asker:
        id = asker.stderr.readline().split()[-1]
        approve = ["mc_token_request_approve", "-reqid", id]
        assert "not approved" in site.run(*approve, input="no\n", check=False).stdout
        assert 'Identity = "ada@lab.test"' in site.run("mc_token_request_list").stdout
        assert asker.poll() is None
        site.run(*approve, input="yes\n")
        assert asker.wait(60) == 0
    (token,) = stored_tokens(laptop.tokens)
    assert fetch(site, token).claims.levels == {READ, WRITE}


def test_one_host_may_have_only_so_many_requests_waiting(site):
    with pytest.raises(Refused, match="too many requests"):
        for number in range(11):
            with call("collector", site.address("collector")).connection as line:
                line.send_message(Petition(bytes([number]) * 32, "eve"))
                line.receive_message(Pending)


@pytest.mark.slow
def test_a_job_outlives_its_owners_token_and_no_secret_shows(site, elsewhere):
    laptop, name = elsewhere(), site.config.text("SCHEDD_NAME")
    text = site.run("mc_token_fetch", "-authz", "WRITE").stdout.strip()
    store_token(laptop.tokens / "lab", text)
    wait = site.script("wait.sh", f"until [ -e {laptop.folder}/go ]; do sleep 0.1; done; echo done")
    submit = f"executable = {wait}\noutput = out\nqueue"
    remote = ["-pool", site.address("collector").place, "-remote", name, "-terse", "-"]
    id = laptop.run("mc_submit", *remote, input=submit).split()[0]

    def status():
        return site.schedd.query(f"ClusterId == {int(float(id))}")[0]["JobStatus"]

    site.wait_until(lambda: status() == 2 and site.pids("starter"))
    for address in (site.address("schedd"), site.address("schedd").place):
        assert laptop.run("mc_q", "-addr", address, id, "-af", "JobStatus") == "2\n"
    shown = [
        " ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"])
    ]
    shown += map(str, [*site.collector.query(), *site.schedd.query()])
    site.run("minicondor", "revoke", "--file", laptop.tokens / "lab")
    assert "was revoked" in laptop.run("mc_q", "-addr", site.address("schedd"), check=False)
    (laptop.tokens / "lab").unlink()
    (laptop.folder / "go").touch()
    site.wait_until(lambda: status() == 4)
    assert site.schedd.query(f"ClusterId == {int(float(id))}")[0]["NumJobStarts"] == 1
    shown += map(Path.read_text, (site.directory / "log").iterdir())
    for token in (Token.parse(text), *stored_tokens(site.directory / "tokens.d", "startd")):
        for spelling in (token.reveal().rpartition(".")[2], token.signature.value.hex()):
            assert spelling not in "".join(shown)


def test_deleting_a_key_ends_the_connections_of_its_tokens(site):
    token = Token.parse(
        site.run("mc_token_create", "-identity", "ada", "-key", "old", "-new-key").stdout
    )
    with log_in(site, token) as line:
        (site.directory / "passwords.d" / "old").unlink()
        site.collector.peer.call(Recheck())  # as it does by itself every minute
        with pytest.raises(ConnectionLost, match=r"closed|reset"):
            line.read()
