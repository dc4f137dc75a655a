"""What no real client does: a hand-made one skips or botches the handshake, or sends nonsense."""

import contextlib
import json
import socket
import sys
from pathlib import Path

import psutil
import pytest

from minicondor.classad import ClassAd
from minicondor.daemons.gateway.cedar import MAX_MESSAGE, MessageReader, pack
from minicondor.daemons.rpc.server import MAX_PENDING_HANDSHAKES
from minicondor.model.condor_version import version
from minicondor.testing import Pool

QUERY_JOBS, WRITE_QUEUE = 516, 1112


def listening(pool):
    (pid,) = pool.pids("gateway")
    sockets = psutil.Process(pid).net_connections()
    return [tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN]


class Client:
    def __init__(self, pool):
        self.socket = socket.create_connection(listening(pool)[0], timeout=30)
        self.reader = MessageReader()

    def ask(self, *fields):
        """The next message, or None if the gateway hangs up."""
        with contextlib.suppress(ConnectionError):
            if fields:
                self.socket.sendall(pack(fields))
            while (message := self.reader.next_message()) is None:
                if not (data := self.socket.recv(1 << 16)):
                    break
                self.reader.feed(data)
            return message

    def folder_to_make(self, command=QUERY_JOBS, **wishes):
        assert self.ask(60010, ClassAd({"Command": command, **wishes})).ad()["AuthMethods"] == "FS"
        assert self.ask(4).integer() == 4
        return Path(self.ask().text())

    def log_in(self, command, **wishes):
        folder = self.folder_to_make(command, **wishes)
        folder.mkdir(0o700)
        assert self.ask(0).integer() == 0
        folder.rmdir()
        self.ask()
        return self.ask().ad()["ReturnCode"]


@pytest.fixture
def raw(pool):
    client = Client(pool)
    with client.socket:
        yield client


@pytest.mark.parametrize("command", [5, QUERY_JOBS, WRITE_QUEUE])
def test_no_command_is_served_without_authentication(raw, command):
    assert raw.ask(command, ClassAd({"Requirements": True})) is None


def test_no_other_method_is_accepted(raw):
    raw.ask(60010, ClassAd({"Command": QUERY_JOBS, "Authentication": "NEVER"}))
    assert raw.ask(2).integer() == 0
    assert raw.ask(ClassAd()) is None


@pytest.mark.parametrize("proof", ["nothing", "file", "link", "open folder"])
def test_only_a_private_new_folder_proves_who_calls(raw, tmp_path, proof):
    path = raw.folder_to_make()
    with contextlib.ExitStack() as tidy:
        if proof == "open folder":
            path.mkdir()
            tidy.callback(path.rmdir)
            path.chmod(0o777)
        elif proof != "nothing":
            path.touch(0o700) if proof == "file" else path.symlink_to(tmp_path)
            tidy.callback(path.unlink)
        assert raw.ask(0).integer() == -1
    assert raw.ask() is None


@pytest.mark.parametrize(
    ("command", "wishes", "why"),
    [
        (453, {}, "does not offer command 453"),
        (QUERY_JOBS, {"Encryption": "REQUIRED"}, "does not encrypt"),
    ],
)
def test_a_refusal_says_why(raw, command, wishes, why):
    assert why in raw.log_in(command, **wishes)
    assert raw.ask() is None


def test_idle_connections_do_not_lock_a_client_out(raw, pool, client):
    with contextlib.ExitStack() as idle:
        for address in listening(pool) * MAX_PENDING_HANDSHAKES:
            idle.enter_context(socket.create_connection(address))
        assert raw.ask() is None
        client("assert schedd.query() == []")


def test_a_schedd_on_another_host_is_not_mistaken_for_ours(pool, client):
    other = {"MyType": "Scheduler", "Name": "s@far", "Machine": "far", "MyAddress": "<127.0.0.1:1>"}
    other["CondorVersion"] = version()
    pool.collector.advertise([ClassAd(other)], "UPDATE_SCHEDD_AD")
    client("""
        far = htcondor.Schedd(collector.locate(htcondor.DaemonType.Schedd, "s@far"))
        assert "only the schedd on its own host" in refusal(far.query)
    """)


@pytest.mark.parametrize(
    "call", [[10999], [10003], [10006, 1], ["x" * MAX_MESSAGE]], ids=["unknown", "a", "b", "long"]
)
def test_a_bad_call_ends_its_connection_and_its_transaction(raw, pool, call):
    before = pool.pids("gateway")
    assert raw.log_in(WRITE_QUEUE) == "AUTHORIZED"
    cluster = raw.ask(10002).integer()
    assert raw.ask(10003, cluster).integer() == 0
    assert raw.ask(*call) is None
    assert pool.schedd.query() == []
    assert pool.pids("gateway") == before


def test_after_a_failed_call_the_commit_changes_nothing(raw, pool):
    job = pool.submit(executable="/bin/true", hold=True)
    raw.log_in(WRITE_QUEUE)
    assert raw.ask(10006, *job, "1", "Good").integer() == 0
    assert raw.ask(10006, *job, "1 +", "Bad").integer() == -1
    assert raw.ask(10007).integer() == -1
    assert "Good" not in pool.ad(job)
    assert raw.ask(10006, *job, "2", "Good").integer() == 0
    assert raw.ask(10007).integer() == 0
    assert pool.ad(job)["Good"] == 2


def test_env_says_how_to_get_a_gateway_which_listens_on_loopback_too():
    with Pool(NETWORK_INTERFACE="127.0.0.2", DAEMON_LIST="MASTER COLLECTOR SCHEDD") as pool:
        assert "CONDOR_CONFIG" not in pool.environment and not pool.pids("gateway")
        assert "run `minicondor up --cedar`" in pool.run("minicondor", "env").stdout
        pool.run("minicondor", "up", "--cedar")
        assert "--cedar" not in pool.run("minicondor", "env").stdout
        first = pool.pids("gateway")
        (host, port), other = sorted(listening(pool))
        assert (host, other) == ("127.0.0.1", ("127.0.0.2", port))
        variables = json.loads(pool.run("minicondor", "env", "--json").stdout)
        written = Path(variables["CONDOR_CONFIG"]).read_text()
        assert f"COLLECTOR_HOST = <127.0.0.1:{port}?" in written
        pool.run("minicondor", "up", "--cedar")
        assert pool.pids("gateway") == first


def test_the_spawner_does_not_import_the_gateway(pool):
    code = "import sys, minicondor.daemons.main; print(*sys.modules)"
    assert "daemons.gateway" not in pool.run(sys.executable, "-c", code).stdout
