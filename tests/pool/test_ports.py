"""What a daemon's port does with callers who have no business there."""

import contextlib
import random
import socket
import struct
import time

import pytest

from minicondor.config import PoolFolder, load_config
from minicondor.config.process_records import find_process
from minicondor.htcondor.remote import connect_with_token
from minicondor.security.capabilities import Secret
from minicondor.security.keys import POOL, Keyring
from minicondor.security.private_files import write_private
from minicondor.security.tls import client_context
from minicondor.security.tokens import issue_token
from minicondor.wire.address import Address
from minicondor.wire.message import Cause, Done, Refused
from minicondor.wire.queue import Reschedule

DAEMONS = ["master", "collector", "negotiator", "schedd", "startd"]


def address_of(pool, daemon):
    return Address.parse(find_process(PoolFolder(pool.directory), daemon).address)


def read_to_the_end(stream):
    received = b""
    with contextlib.suppress(ConnectionError):
        while data := stream.recv(1 << 16):
            received += data
    return received


def call_with_token(pool, folder, key):
    config = load_config(PoolFolder(pool.directory), environ={})
    domain = config.text("TRUST_DOMAIN")
    if key is not None:
        signer = Secret(key) if key else Keyring(config).key(POOL)
        token = issue_token(POOL, signer, issuer=domain, identity=f"ann@{domain}", now=time.time())
        write_private(folder / "tokens.d" / "ann", token.reveal().encode())
    with connect_with_token("schedd", address_of(pool, "schedd"), PoolFolder(folder)) as connection:
        return connection.call(Reschedule())


def test_a_token_signed_with_the_pools_key_is_let_in(shared_pool, tmp_path):
    assert call_with_token(shared_pool, tmp_path, b"") == Done()


@pytest.mark.parametrize("key", [None, b"x" * 32], ids=["missing", "wrong"])
def test_no_other_is(shared_pool, tmp_path, key):
    with pytest.raises(Refused) as refusal:
        call_with_token(shared_pool, tmp_path, key)
    assert refusal.value.cause is Cause.AUTHENTICATION


def test_garbage_and_oversized_frames_are_dropped_and_every_daemon_carries_on(shared_pool):
    before = [shared_pool.pids(daemon) for daemon in DAEMONS]
    noise = random.Random(0).randbytes(2000)
    for daemon in DAEMONS:
        with socket.create_connection(address_of(shared_pool, daemon)[:2], 30) as plain:
            plain.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert b"Greeting" not in read_to_the_end(plain)
        for nonsense in (noise, struct.pack(">IBI", 1 << 30, 2, 0), b"\0\0\0\1\2\0\0\0\0{"):
            plain = socket.create_connection(address_of(shared_pool, daemon)[:2], 30)
            with client_context().wrap_socket(plain) as private:
                assert private.version() == "TLSv1.3"
                private.sendall(nonsense)
                answer = read_to_the_end(private)
            assert b"Refusal" in answer
            assert b"Welcome" not in answer
    shared_pool.wait_for(shared_pool.submit(executable="/bin/true"))
    assert [shared_pool.pids(daemon) for daemon in DAEMONS] == before
