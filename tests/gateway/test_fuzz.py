"""Damaged input, from seeds. Whatever reads it may refuse it, but must raise nothing else."""

import builtins
import contextlib
import itertools
import os
import random
import socket

import psutil
import pytest

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import load_config
from minicondor.daemons.gateway import idtokens
from minicondor.daemons.gateway.cedar import MessageReader, MessageWriter, start_encrypting
from minicondor.daemons.gateway.commands import COMMANDS
from minicondor.daemons.gateway.encryption import KeyExchange
from minicondor.daemons.gateway.job_factory import JobFactory
from minicondor.errors import MinicondorError
from minicondor.model.cluster import Cluster
from minicondor.security.tokens import Token
from minicondor.submit.commands import SPELLINGS
from minicondor.wire.message import ProtocolError

NUMBERS = [0, 1, -1, 2, 6, 256, 10002, 10031, 10037, 10039, 2**31, 2**63 - 1, -(2**63)]
TEXTS = ["", "true", "1 +", "?names", "../x", "\udcff", '"', "$(a", "a@b", "Any", "JOB_EPOCH"]
VALUES = [*NUMBERS, *TEXTS, True, 1.5, [1], ExprTree("1/0"), ExprTree("MyAddress"), ExprTree("[]")]
NAMES = """Requirements Projection TargetType LimitResults NumJobMatches Since JobAction ActionIds
    ActionResultType ClusterId DagCommand DAGMan_MaxJobs Name MyType HistoryRecordSource Result
    IncludeJobsetAds LocationQuery HoldReasonSubCode ClassAdLifetime""".split()  # noqa: SIM905
DIGEST = "a=$(b)\narguments=$(a) $(Step)\nx@=end\n1\n@end\n\nQueue 2 b,c from [:2] items\n"


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at, number = rng.randrange(len(data) + 1), rng.choice(NUMBERS).to_bytes(8, signed=True)
        patch = rng.choice([b"", rng.randbytes(1), number, b"\0", b"\n", b"$(", data[:at][-9:]])
        data[at : at + rng.choice([0, 1, len(patch)])] = patch
    return bytes(data)


def any_message(rng):
    def ad():
        return ClassAd({name: rng.choice(VALUES) for name in rng.sample(NAMES, rng.randrange(8))})

    if rng.random() < 0.5:
        return [ad()]
    return [rng.choice(rng.choice([NUMBERS, TEXTS])) for _ in range(rng.randint(1, 5))]


class Client:
    """It logs in with a token, and damages the packet of that number, if any."""

    def __init__(self, connection, rng, damaged_packet=None):
        self.socket, self.rng = connection, rng
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader, self.writer = MessageReader(), MessageWriter()
        self.reader.limit = 1 << 30
        self.packets = (number == damaged_packet for number in itertools.count())

    def send(self, *fields):
        data = self.writer.pack(fields)
        if next(self.packets):
            while (body := damaged(data[5:], self.rng)) == data[5:]:
                pass
            data = b"\1" + len(body).to_bytes(4) + body
        self.socket.sendall(data)

    def receive(self):
        while (message := self.reader.next_message()) is None:
            if not (data := self.socket.recv(1 << 16)):
                raise ConnectionError
            self.reader.feed(data)
        return message

    def log_in(self, token, command, daemon=""):
        exchange, key = KeyExchange(), idtokens.proof_key(*token)
        wishes = ClassAd({"Command": command, "CryptoMethods": "AES", "AuthMethods": "TOKEN"})
        wishes["ECDHPublicKey"] = exchange.public
        wishes["ConnectSinful"] = f"<127.0.0.1:1?daemon={daemon}&name=1>"
        self.send(60010, wishes)
        theirs = self.receive().ad().text("ECDHPublicKey", "")
        self.send(2048)
        self.receive()
        self.send(0, 1, "a", token.claims.text, 256, bytes(256))
        challenge = self.receive()
        nonce = challenge.take(len(challenge))[-256 - 28 : -28]
        self.send(0, 1, "a", 256, nonce, 20, idtokens.proof(key, "a", nonce))
        self.receive()
        start_encrypting(self.reader, self.writer, exchange.session_key(theirs), bytes(16))
        return self.receive().ad()["ReturnCode"]

    def hang_up(self):
        self.socket.shutdown(socket.SHUT_WR)
        while self.socket.recv(1 << 16):
            pass


@pytest.fixture
def token(pool):
    return Token.parse(pool.run("mc_token_create", "-identity", "nobody").stdout)


@pytest.fixture
def connect(pool):
    (pid,) = before = pool.pids("gateway")
    (address,) = (c.laddr for c in psutil.Process(pid).net_connections() if c.status == "LISTEN")
    yield lambda: socket.create_connection(address, timeout=30)
    assert pool.pids("gateway") == before
    assert "BUG" not in pool.logs(), pool.logs()


def test_a_damaged_handshake_admits_nobody(connect, token):
    for seed in range(120):
        with connect() as connection, pytest.raises((OSError, ProtocolError)):
            Client(connection, random.Random(seed), damaged_packet=seed % 4).log_in(token, 516)


def test_nonsense_after_any_command_is_refused(connect, token):
    commands = [(number, daemon) for daemon in ("", "dagman") for number in COMMANDS[daemon]]
    admitted = 0
    for seed in range(160):
        with connect() as connection, contextlib.suppress(OSError):
            client = Client(connection, rng := random.Random(seed))
            if client.log_in(token, *commands[seed % len(commands)]) == "AUTHORIZED":
                admitted += 1
                for _ in range(6):
                    client.send(*any_message(rng))
                client.hang_up()
    assert admitted > 80


def test_no_damaged_packet_is_decrypted():
    for seed in range(500):
        rng, reader, writer = random.Random(seed), MessageReader(), MessageWriter()
        start_encrypting(reader, writer, rng.randbytes(32), rng.randbytes(16))
        packets = [writer.pack([number, "text"]) for number in range(3)]
        reader.feed(data := damaged(b"".join(packets), rng))
        with contextlib.suppress(ProtocolError):
            for number, message in enumerate(iter(reader.next_message, None)):
                assert data.startswith(b"".join(packets[: number + 1]))
                assert (message.integer(), message.text()) == (number, "text")


def test_a_damaged_digest_is_expanded_or_refused():
    config, expanded = load_config(), 0
    for seed in range(300):
        digest = damaged(DIGEST.encode(), random.Random(seed)).decode(errors="surrogateescape")
        cluster = Cluster(1, ClassAd({"Cmd": "/bin/true", "Iwd": "/tmp"}), [])
        with contextlib.suppress(MinicondorError):
            JobFactory(digest, 1, "p\x1fq\nr\n").expand(cluster, config, lambda size: None)
            expanded += 1
    assert 10 < expanded < 300


@pytest.mark.parametrize("line", ["include command : touch {0}", "Queue from touch {0} |"])
def test_a_digest_runs_no_command(tmp_path, line):
    factory = JobFactory(line.format(tmp_path / "ran") + "\nQueue \n")
    with pytest.raises(MinicondorError, match="cannot be read"):
        factory.expand(Cluster(1, ClassAd(), []), load_config(), lambda size: None)
    assert not (tmp_path / "ran").exists()


def test_no_command_in_a_digest_makes_the_gateway_look_at_a_file(monkeypatch):
    config, paths = load_config(), []

    def watched(function):
        return lambda path, *rest, **keywords: (
            paths.append(path) or function(path, *rest, **keywords)
        )

    for module, name in ((builtins, "open"), (os, "stat"), (os, "lstat"), (os, "scandir")):
        monkeypatch.setattr(module, name, watched(getattr(module, name)))
    for name in SPELLINGS:
        for digest in (f"{name}=$(Item)\nQueue from items\n", f"Queue {name} from items\n"):
            factory = JobFactory(digest, 1, "/chosen/bin/python\n/chosen/*\n")
            with contextlib.suppress(MinicondorError):
                factory.expand(Cluster(1, ClassAd(), []), config, lambda size: None)
    os.path.exists("/chosen/by/this/test")
    assert [path for path in paths if "/chosen" in str(path)] == ["/chosen/by/this/test"]
