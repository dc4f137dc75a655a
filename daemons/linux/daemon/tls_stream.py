"""TLS on a socket, as a trio stream.

`trio.SSLStream` returns to the scheduler several times for each record of 16 KiB, which is most of
the cost of a large file. This takes all that has arrived in one turn.
"""

import socket
import ssl

import trio

_RECORD = 1 << 14
_RECORDS_AT_ONCE = 7
"""Any more would leave the cache, and need memory that is mapped afresh each time."""


class TlsStream(trio.abc.Stream):
    """One task may send while another receives: in TLS 1.3, neither ever waits for the other.

    Frames have lengths, so a cut connection is noticed without TLS's close_notify. Failures are
    raised as OSError, which `ssl.SSLError` is too.
    """

    def __init__(self, plain: socket.socket, context: ssl.SSLContext, *, server: bool) -> None:
        plain.setblocking(False)
        self._socket = context.wrap_socket(plain, server, do_handshake_on_connect=False)
        self._is_drained = False

    async def handshake(self) -> bytes:
        """Gives the other end's certificate, if it showed one."""
        while True:
            try:
                self._open_socket().do_handshake()
                return self._socket.getpeercert(binary_form=True) or b""
            except ssl.SSLWantReadError:
                await trio.lowlevel.wait_readable(self._socket)
            except ssl.SSLWantWriteError:
                await trio.lowlevel.wait_writable(self._socket)

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        unsent = memoryview(data)
        while unsent:
            try:
                unsent = unsent[self._open_socket().send(unsent) :]
            except ssl.SSLWantWriteError:
                await trio.lowlevel.wait_writable(self._socket)

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        if self._is_drained:
            await trio.lowlevel.wait_readable(self._open_socket())
        else:
            await trio.lowlevel.checkpoint()
        self._is_drained = False
        records: list[bytes] = []
        while len(records) < (1 if max_bytes else _RECORDS_AT_ONCE):
            try:
                if not (record := self._open_socket().recv(max_bytes or _RECORD)):
                    break
                records.append(record)
            except OSError as error:
                is_drained = isinstance(error, ssl.SSLWantReadError)
                if records:  # what came before a failure counts
                    self._is_drained = is_drained
                    break
                if not is_drained:
                    raise
                await trio.lowlevel.wait_readable(self._socket)
        return b"".join(records)

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.wait_writable(self._open_socket())

    def detach(self) -> trio.SocketStream:
        """The socket without its TLS."""
        plain = socket.socket(fileno=self._open_socket().detach())
        return trio.SocketStream(trio.socket.from_stdlib_socket(plain))

    async def aclose(self) -> None:
        if self._socket.fileno() >= 0:
            trio.lowlevel.notify_closing(self._socket)
            self._socket.close()
        await trio.lowlevel.checkpoint()

    def _open_socket(self) -> ssl.SSLSocket:
        if self._socket.fileno() < 0:
            raise trio.ClosedResourceError
        return self._socket
