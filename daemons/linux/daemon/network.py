"""TLS over TCP between daemons, and a Unix socket for local tools."""

import contextlib
import errno
import functools
import hashlib
import os
import socket
import ssl
import struct
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil
import trio

from minicondor.config.pool_folder import short_socket_path
from minicondor.errors import MinicondorError
from minicondor.security import tls
from minicondor.wire.address import Address

from ...host.interface import JobListener, Link
from ..accounts import user_name
from .tls_stream import TlsStream

BACKLOG = 1024
KEEPALIVE = 60
"""Seconds between probes of a quiet connection, which a NAT would otherwise forget."""
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
client_context = functools.cache(tls.client_context)


def listen_on_tcp(interface: str, port: int, *, required: bool) -> socket.socket:
    """If the port is taken and not `required`, use any free one."""
    interface = "0.0.0.0" if interface == "*" else interface
    family = socket.AF_INET6 if ":" in interface else socket.AF_INET
    try:
        return socket.create_server((interface, port), family=family, backlog=BACKLOG)
    except OSError as error:
        if port and not required:
            return listen_on_tcp(interface, 0, required=True)
        raise MinicondorError(
            f"cannot listen on {Address(interface, port)}: {os.strerror(error.errno or 0)}; "
            "check NETWORK_INTERFACE and COLLECTOR_HOST"
        ) from None


def listen_on_loopback_too(listener: socket.socket) -> socket.socket | None:
    """On the same port, unless the listener covers that already."""
    host, port = listener.getsockname()[:2]
    if host in ("127.0.0.1", "0.0.0.0"):
        return None
    return listen_on_tcp("127.0.0.1", port, required=True)


def _reachable_at(listener: socket.socket) -> Address:
    """For one that listens on every interface, that is the first which leads off this host."""
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        running = {name for name, state in psutil.net_if_stats().items() if state.isup}
        addresses = (
            Address(each.address, port)
            for name, own in psutil.net_if_addrs().items()
            for each in own
            if name in running and each.family == listener.family and "%" not in each.address
        )
        return min(addresses, key=lambda address: address.is_loopback)
    return Address(host, port)


def listen_for_tools(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with short_socket_path(draft) as name:
        listener.bind(name)
    listener.listen(BACKLOG)
    draft.chmod(0o666)  # the authenticator decides who may do what
    draft.replace(path)
    return listener


class RealNetwork:
    def __init__(
        self, identity: Path | None, tcp: socket.socket | None, local: socket.socket | None
    ) -> None:
        self._listeners = [trio.socket.from_stdlib_socket(each) for each in (tcp, local) if each]
        self._accepted: list[trio.socket.SocketType] = []
        self.address = _reachable_at(tcp) if tcp else Address("", 0)
        self._context: ssl.SSLContext | None = None
        if tcp and identity:
            self._context = tls.server_context(identity)
            self._certificate_hash = hashlib.sha256(tls.certificate_in(identity)).digest()

    async def accept(self) -> Callable[[], Awaitable[Link]]:
        while not self._accepted:
            async with trio.open_nursery() as nursery:
                for listener in self._listeners:
                    nursery.start_soon(self._accept_one, listener, nursery.cancel_scope)
        return functools.partial(self._secure, self._accepted.pop(0))

    async def connect(self, address: Address) -> trio.SocketStream:
        try:
            return await trio.open_tcp_stream(address.host, address.port)
        except ValueError:  # addresses come in ads, which hold any text
            raise OSError(f"{address.host!r} is not a host name") from None

    async def secure(self, stream: trio.abc.Stream) -> Link:
        assert isinstance(stream, trio.SocketStream)
        private, certificate = await _handshake(stream, client_context(), server=False)
        return Link(private, hashlib.sha256(certificate).digest())

    def unwrap_tls(self, link: Link) -> trio.abc.Stream:
        return link.stream.detach() if isinstance(link.stream, TlsStream) else link.stream

    async def listen_for_jobs(self, port: int) -> JobListener:
        listener = trio.socket.from_stdlib_socket(listen_on_tcp("127.0.0.1", port, required=False))

        async def accept() -> trio.abc.Stream:
            while True:
                with contextlib.suppress(OSError):
                    return trio.SocketStream((await listener.accept())[0])
                await trio.sleep(0.1)

        return JobListener(Address(*listener.getsockname()), accept, listener.close)

    async def _accept_one(self, listener: trio.socket.SocketType, race: trio.CancelScope) -> None:
        try:
            self._accepted.append((await listener.accept())[0])
        except OSError as error:
            if error.errno in _OUT_OF_RESOURCES:
                await trio.sleep(0.1)
        race.cancel()

    async def _secure(self, accepted: trio.socket.SocketType) -> Link:
        plain = trio.SocketStream(accepted)
        if accepted.family == socket.AF_UNIX:
            return Link(plain, b"", user_name(_peer_uid(accepted)))
        try:
            origin = accepted.getpeername()[0]
        except OSError:
            accepted.close()
            raise
        if not self._context:
            return Link(plain, b"", origin=origin)
        stream, _ = await _handshake(plain, self._context, server=True)
        return Link(stream, self._certificate_hash, origin=origin)


async def _handshake(
    plain: trio.SocketStream, context: ssl.SSLContext, *, server: bool
) -> tuple[TlsStream, bytes]:
    with contextlib.suppress(OSError):
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if sys.platform == "linux":
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, KEEPALIVE)
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, KEEPALIVE)
    stream = TlsStream(socket.socket(fileno=plain.socket.detach()), context, server=server)
    try:
        return stream, await stream.handshake()
    except BaseException:
        await trio.aclose_forcefully(stream)
        raise


def _peer_uid(connection: trio.socket.SocketType) -> int:
    # Linux's struct ucred and the BSDs' struct xucred both have the uid second.
    option = (socket.SOL_SOCKET, socket.SO_PEERCRED) if sys.platform == "linux" else (0, 1)
    return int(struct.unpack_from("II", connection.getsockopt(*option, 128))[1])
