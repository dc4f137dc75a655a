"""The real bindings on a laptop: another network namespace, with a disk of its own and a token."""

import contextlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from minicondor.testing import Pool

pytestmark = [
    pytest.mark.htcondor_clients,
    pytest.mark.skipif(os.geteuid() != 0, reason="only root can make network namespaces"),
]
LAB, LAPTOP, PORT = "10.77.0.1", "10.77.0.2", 9619
RELAY = Path(__file__).with_name("faulty_relay.py")
PRELUDE = """
import os, pathlib, socket, subprocess, sys, time
os.chdir("/mnt")
os.mkdir("tokens", 0o700)
with open(os.open("tokens/lab", os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
    file.write({token!r})
pathlib.Path("config").write_text('''
COLLECTOR_HOST = {lab}:{port}
SCHEDD_HOST = schedd@gateway
SEC_TOKEN_DIRECTORY = /mnt/tokens
CONDOR_IDS = 0.0
''')
os.environ["CONDOR_CONFIG"] = "/mnt/config"
import htcondor2 as htcondor

def refusal(call, *arguments):
    try:
        call(*arguments)
    except htcondor.HTCondorException as error:
        return str(error)
    raise AssertionError("it was not refused")

def schedd_at(place):
    import classad2
    return htcondor.Schedd(classad2.ClassAd(
        dict(MyAddress=f"<{{place}}?noUDP>", CondorVersion=htcondor.version())
    ))

held = htcondor.Submit(dict(executable="/bin/true", hold="true"))
"""


@contextlib.contextmanager
def namespace():
    """Gives the id of a process in a new one."""
    command = ["unshare", "--net", "sh", "-c", "ip link set lo up; echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield holder.pid


def inside(pid):
    return ["nsenter", f"--net=/proc/{pid}/ns/net"]


@pytest.fixture(scope="module")
def hosts():
    with namespace() as lab, namespace() as laptop, Pool(DAEMON_LIST="MASTER COLLECTOR") as pool:
        cable = f"link add eth0 type veth peer name eth0 netns {laptop}"
        pool.run(*inside(lab), "ip", *cable.split())
        for host, address in ((lab, LAB), (laptop, LAPTOP)):
            pool.run(*inside(host), "ip", "address", "add", f"{address}/24", "dev", "eth0")
            pool.run(*inside(host), "ip", "link", "set", "eth0", "up")
        pool.down()
        settings = f"NETWORK_INTERFACE={LAB}", f"GATEWAY_PORT={PORT}"
        settings += ("DAEMON_LIST=MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD GATEWAY",)
        pool.run(*inside(lab), "minicondor", "up", *(w for s in settings for w in ("--set", s)))
        yield pool, lab, laptop
        assert "BUG" not in pool.logs()


@pytest.fixture
def shared_pool(hosts):
    return hosts[0]


@pytest.fixture
def token(pool):
    return lambda user, *flags: pool.run("mc_token_create", "-identity", user, *flags).stdout


@pytest.fixture
def laptop(hosts, pool, python):
    def run(token, code, network=hosts[2]):
        code = PRELUDE.format(token=token, lab=LAB, port=PORT) + textwrap.dedent(code)
        own_disk = 'mount -t tmpfs none /mnt && exec "$@"'
        command = *inside(network), "unshare", "--mount", "sh", "-c", own_disk, "-", python
        return pool.run(*command, "-", input=code).stdout.strip()

    return run


def test_a_job_is_spooled_and_retrieved_and_a_capture_shows_none_of_it(laptop, token, pool):
    cluster = laptop(
        token("nobody"),
        """
        capture = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
        capture.setsockopt(socket.SOL_SOCKET, 33, 64 << 20)  # SO_RCVBUFFORCE
        capture.bind(("eth0", 0))
        pathlib.Path("secret-name").write_text("secret-input\\n")
        pathlib.Path("job").write_text("#!/bin/sh\\nid -un; echo $1; rev secret-name > result\\n")
        os.chmod("job", 0o755)
        schedd = htcondor.Schedd()
        result = schedd.submit(htcondor.Submit(dict(
            executable="job", arguments="secret-argument", transfer_input_files="secret-name",
            output="out.$(Process)", log="log",
        )), count=2, spool=True)
        schedd.spool(result)
        ours = f"ClusterId == {result.cluster()}"
        while len(schedd.query(ours + " && JobStatus == 4")) < 2:
            assert not (stuck := schedd.query("JobStatus == 5", ["HoldReason"])), stuck
            time.sleep(0.1)
        assert not os.path.exists("out.0")
        schedd.retrieve(ours)
        assert pathlib.Path("out.1").read_text() == "nobody\\nsecret-argument\\n"
        assert pathlib.Path("result").read_text() == "tupni-terces\\n"
        ended = [e.proc for e in htcondor.JobEventLog("log").events(0) if e.type == 5]
        assert sorted(ended) == [0, 1]
        print(result.cluster())

        capture.setblocking(False)
        seen = b""
        try:
            while True:
                seen += capture.recv(1 << 17)
        except BlockingIOError:
            assert seen.count(b"ECDHPublicKey") >= 8 and len(seen) > 20_000
        signature = pathlib.Path("tokens/lab").read_bytes().strip().rpartition(b".")[2]
        for text in (b"secret-", b"terces", b"JobStatus", b"/bin/sh", signature):
            assert text not in seen, text
        """,
    )
    assert pool.ad(f"{cluster}.0")["Owner"] == "nobody"


def test_spooled_files_are_their_owners_and_nobody_elses(laptop, token, pool):
    cluster = laptop(
        token("nobody"),
        """
        pathlib.Path("data").write_text("mine")
        job = dict(executable="/bin/true", transfer_input_files="data", requirements="false")
        schedd = htcondor.Schedd()
        schedd.spool(result := schedd.submit(htcondor.Submit(job), spool=True))
        print(result.cluster())
        """,
    )
    (spooled,) = pool.directory.glob(f"spool/jobs.1/nobody/{cluster}.0/inputs/data")
    assert (spooled.owner(), spooled.read_text()) == ("nobody", "mine")
    for user in ("daemon", "root"):
        laptop(token(user), 'assert "only nobody" in refusal(htcondor.Schedd().retrieve, "true")')


def test_a_token_allows_no_more_than_its_scope_and_its_user(laptop, token, pool):
    laptop(
        token("root", "-authz", "READ"),
        """
        assert htcondor.Schedd().query() == []
        assert "needs the WRITE level" in refusal(htcondor.Schedd().submit, held)
        """,
    )
    laptop(token("root@elsewhere"), "refusal(htcondor.Schedd().submit, held)")
    assert pool.schedd.query() == []


def test_an_order_that_nothing_encrypted_follows_is_not_taken_from_afar(laptop, token, pool):
    laptop(
        token("root"),
        """
        master = htcondor.Collector().locateAll(htcondor.DaemonType.Master)[0]
        refusal(htcondor.send_command, master, htcondor.DaemonCommand.Restart)
        """,
    )
    assert "could be forged" in pool.logs("gateway")


@pytest.mark.parametrize("kind", ["none", "revoked", "other signature", "other user"])
def test_nothing_is_served_without_a_good_token(laptop, token, pool, kind):
    header, claims, signature = token("bin").strip().split(".")
    _, roots_claims, roots_signature = token("root").strip().split(".")
    if kind == "revoked":
        pool.run("minicondor", "revoke", "--identity", "bin@*")
    text, logged = {
        "none": ("", "has no token"),
        "revoked": (f"{header}.{claims}.{signature}", "was revoked"),
        "other signature": (f"{header}.{claims}.{roots_signature}", "was not signed"),
        "other user": (f"{header}.{roots_claims}.{signature}", "was not signed"),
    }[kind]
    before = pool.logs("gateway").count(logged)
    laptop(
        text,
        f"""
        refusal(htcondor.Collector().query)
        refusal(schedd_at("{LAB}:{PORT}").query)
        refusal(schedd_at("{LAB}:{PORT}").submit, held)
        """,
    )
    assert pool.logs("gateway").count(logged) > before
    assert pool.schedd.query() == []


def test_a_good_token_is_not_enough_without_encryption(laptop, token, pool):
    laptop(
        token("nobody"),
        """
        htcondor.param["SEC_CLIENT_CRYPTO_METHODS"] = "BLOWFISH"
        refusal(htcondor.Collector().query)
        """,
    )
    assert "must encrypt with AES" in pool.logs("gateway")


def test_a_changed_byte_ends_the_connection(laptop, token, pool):
    laptop(
        token("nobody"),
        f"""
        def through_relay(*fault):
            command = [sys.executable, "{RELAY}", "{LAB}", "{PORT}", *map(str, fault)]
            relay = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            relays.append(relay)
            return schedd_at(f"127.0.0.1:{{int(relay.stdout.readline())}}")

        relays = []
        assert through_relay("none", 0, 0).query() == []
        refusal(through_relay("up", 0, "ServerPid").submit, held)  # in clear, and never read
        refusal(through_relay("up", 4, 30).submit, held)  # the first that is encrypted
        refusal(through_relay("up", 20, 12).submit, held)
        refusal(through_relay("down", 5, 12).query)
        for relay in relays:
            relay.communicate()
        """,
    )
    assert pool.logs("gateway").count("was changed on its way") >= 2
    assert pool.schedd.query() == []


def test_through_a_tunnel_the_token_says_who_calls(laptop, token, hosts, pool):
    cluster = laptop(
        token("nobody"),
        f"""
        command = [sys.executable, "{RELAY}", "127.0.0.1", "{PORT}", "none", "0", "0"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as relay:
            near_end = int(relay.stdout.readline())
            collector = htcondor.Collector(f"127.0.0.1:{{near_end}}")
            (location,) = collector.locateAll(htcondor.DaemonType.Schedd)
            assert f":{{near_end}}?" in location["MyAddress"]
            print(htcondor.Schedd(location).submit(held).cluster())
        """,
        network=hosts[1],
    )
    assert pool.ad(f"{cluster}.0")["Owner"] == "nobody"


def test_the_pools_own_host_needs_a_token_except_on_loopback(hosts, pool):
    code = f"""
import classad2, htcondor2
assert htcondor2.Schedd().query() == []
htcondor2.param["NETWORK_INTERFACE"] = "{LAB}"
try:
    htcondor2.Collector("{LAB}:{PORT}").query()
except htcondor2.HTCondorException:
    print("refused")
"""
    assert pool.run(*inside(hosts[1]), sys.executable, "-c", code).stdout == "refused\n"
