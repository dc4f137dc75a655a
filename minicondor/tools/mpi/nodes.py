"""Connections from each node to node 0, on which node 0 sends one command and gets its status.

Both ends prove that they know the run's secret. No daemon takes part once they are connected, so
the ranks outlast any daemon's death. The command is a child of its node, within the slot's limits.
"""

import contextlib
import os
import queue
import socket
import subprocess
import threading
from collections.abc import Callable, Mapping
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from typing import NamedTuple

from minicondor.errors import MinicondorError

CONNECT_TIMEOUT = 30.0
POLL_INTERVAL = 0.2
_AGENT = """#!/bin/sh
# Called as ssh would be: HOST COMMAND ...
node=${0%/*}/$1; shift
printf %s "$*" >"$node.command"
read status <"$node.status"
exit "${status:-1}"
"""
_BROKEN = OSError, EOFError, AuthenticationError


class Node(NamedTuple):
    number: int
    ranks: int
    connection: Connection

    @property
    def host(self) -> str:
        """What the launcher calls it. Each slot is a host of its own."""
        return f"mc-node{self.number}"


class FirstNode:
    def __init__(self, address: str, secret: bytes, count: int) -> None:
        family = socket.getaddrinfo(address, 0)[0][0]
        self._listener = socket.create_server((address, 0), family=family, backlog=count + 64)
        self.port: int = self._listener.getsockname()[1]
        self._secret = secret
        self._count = count
        self._arrivals = queue.Queue[Node]()
        threading.Thread(target=self._accept, daemon=True).start()

    def wait_for_nodes(self, check: Callable[[], None]) -> list[Node]:
        """`check` raises if a node will never come."""
        nodes: list[Node] = []
        while len(nodes) < self._count:
            try:
                nodes.append(self._arrivals.get(timeout=POLL_INTERVAL))
            except queue.Empty:
                check()
        self._listener.shutdown(socket.SHUT_RDWR)
        return sorted(nodes, key=lambda node: node.number)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection = Connection(self._listener.accept()[0].detach())
                threading.Thread(target=self._admit, args=[connection], daemon=True).start()

    def _admit(self, connection: Connection) -> None:
        try:
            deliver_challenge(connection, self._secret)
            answer_challenge(connection, self._secret)
            number, ranks = map(int, connection.recv_bytes().split())
            self._arrivals.put(Node(number, ranks, connection))
        except _BROKEN:
            connection.close()


def relay_commands(folder: str, nodes: list[Node]) -> None:
    """Pass on what the agent in this folder is asked to run."""
    for node in nodes:
        for suffix in ("command", "status"):
            os.mkfifo(f"{folder}/{node.host}.{suffix}")
        threading.Thread(target=_relay, args=[f"{folder}/{node.host}", node], daemon=True).start()


def make_agent(folder: str) -> str:
    """A program for the launcher to call in place of ssh. Open MPI looks for it on every node."""
    with open(agent := f"{folder}/mc-agent", "w") as file:
        file.write(_AGENT)
    os.chmod(agent, 0o700)
    return agent


def _relay(path: str, node: Node) -> None:
    status = b"1"
    with open(f"{path}.command", "rb") as command, contextlib.suppress(*_BROKEN):
        node.connection.send_bytes(command.read())
        status = node.connection.recv_bytes()
    with contextlib.suppress(OSError), open(f"{path}.status", "wb") as answer:
        answer.write(status + b"\n")


def join(first: tuple[str, int], secret: bytes, number: int, ranks: int) -> tuple[Connection, str]:
    """Also gives this node's own address."""
    try:
        stream = socket.create_connection(first, CONNECT_TIMEOUT)
        stream.settimeout(None)
        address, connection = stream.getsockname()[0], Connection(stream.detach())
        answer_challenge(connection, secret)
        deliver_challenge(connection, secret)
        connection.send_bytes(b"%d %d" % (number, ranks))
    except _BROKEN as error:
        raise MinicondorError(
            f"node {number} cannot reach node 0 at {first[0]}, port {first[1]} ({error}); "
            "MPI needs hosts that can connect to each other on any port"
        ) from None
    return connection, address


def obey(connection: Connection, environment: Mapping[str, str]) -> None:
    """Returns when node 0's launcher has ended."""
    with contextlib.suppress(*_BROKEN):
        while True:
            command = ["/bin/sh", "-c", os.fsdecode(connection.recv_bytes())]
            status = subprocess.call(command, env=environment, stdin=subprocess.DEVNULL)
            connection.send_bytes(b"%d" % (status if status >= 0 else 128 - status))
