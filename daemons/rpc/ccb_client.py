"""CCB: a daemon that cannot be reached connects out to the collector, once for each client."""

import contextlib
from collections.abc import Callable
from typing import Any

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.ccb import Answer, DialOut, HoldLine, HoldScheddLine
from minicondor.wire.handshake import Greeting
from minicondor.wire.message import Cause, Done, Refused

from ..host.interface import Host, kind_of
from .channel import TRANSPORT_ERRORS, Channel
from .client import CONNECT_TIMEOUT
from .session import Exchange, Session

_CHUNK = 1 << 18


class CcbClient:
    def __init__(
        self, host: Host, config: Config, collector: Callable[[], Address], tasks: trio.Nursery
    ) -> None:
        self._host = host
        self._config = config
        self._collector = collector
        self._tasks = tasks
        self._registered = False

    async def register(self, collector: Session) -> None:
        """Register for CCB if CCB_ADDRESS is set, or if other hosts cannot reach our address."""
        host, config = self._host, self._config
        request = {"startd": HoldLine, "schedd": HoldScheddLine}.get(host.name)
        is_hidden = host.network.address.is_loopback and not self._collector().is_loopback
        if request and (is_hidden or config.text("CCB_ADDRESS")):
            self._registered = True
            await collector.call_within(CONNECT_TIMEOUT, request(config.text("FULL_HOSTNAME")))

    async def dial_out(self, request: DialOut, collector: Exchange[Any]) -> Done:
        host, name = self._host, request.process
        address: Address | None = None
        if name == host.name:
            address = host.network.address
        elif host.name == "startd" and kind_of(name) == "starter" and name[8:].isalnum():
            address = starter.address if (starter := host.processes.find(name)) else None
        if not (address and self._registered):
            raise Refused(Cause.UNAVAILABLE, f"no {kind_of(name)} runs there")
        self._tasks.start_soon(self._tunnel, address, request.ticket)
        return Done()

    async def _tunnel(self, process: Address, ticket: bytes) -> None:
        network = self._host.network
        with contextlib.suppress(MinicondorError, trio.TooSlowError, *TRANSPORT_ERRORS):
            async with contextlib.AsyncExitStack() as opened:
                with trio.fail_after(CONNECT_TIMEOUT):
                    local = await opened.enter_async_context(await network.connect(process))
                    broker = Channel(await network.secure(await network.connect(self._collector())))
                    opened.push_async_callback(broker.close)
                    await broker.receive_message(Greeting)
                    await broker.send_message(Answer(ticket))
                await splice(local, network.unwrap_tls(broker.link))


async def splice(one: trio.abc.Stream, other: trio.abc.Stream) -> None:
    """Copy bytes both ways until either end hangs up, and then close both."""

    async def copy(source: trio.abc.Stream, sink: trio.abc.Stream) -> None:
        with contextlib.suppress(*TRANSPORT_ERRORS):
            while data := await source.receive_some(_CHUNK):
                with contextlib.suppress(*TRANSPORT_ERRORS):  # the sink may have unread data
                    await sink.send_all(data)
        nursery.cancel_scope.cancel()

    async with one, other, trio.open_nursery() as nursery:
        nursery.start_soon(copy, one, other)
        nursery.start_soon(copy, other, one)
