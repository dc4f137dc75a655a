"""The gateway's whole life: tell clients where it is, then serve one command on each connection."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.security.revocation import check_not_expired_or_revoked
from minicondor.wire.address import Address
from minicondor.wire.message import ConnectionLost

from ..host.interface import Host, Link
from ..rpc.server import HandshakeLimiter
from ..service.statistics import RecentCount
from ..service.supervision import keep_alive
from ..tasks import background_tasks
from . import handshake
from .client_config import write_client_files
from .commands import Command, command_for
from .connection import CedarConnection
from .handshake import Caller
from .proxy import Proxy

MAX_LOGGED_FAILURES = 200
"""How many failures to authenticate are logged in 20 minutes, so that none floods the log."""
ONE_WAY_TIMEOUT = 10.0


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    await host.disk.run_blocking(lambda: write_client_files(host.network.address, config))
    host.log.info(f"started at {host.network.address}")
    gateway = Gateway(host, config)
    async with background_tasks(lambda: keep_alive(host, config), gateway.listen):
        await host.processes.stop_requested()


class Gateway:
    def __init__(self, host: Host, config: Config) -> None:
        self._host = host
        self._config = config
        # Apart, so that a flood from the network does not push out this host's users.
        self._limiters = {on_loopback: HandshakeLimiter() for on_loopback in (True, False)}
        self._failed_logins = RecentCount()
        self._one_way: dict[trio.Event, str] = {}
        """The commands that are being carried out with nobody waiting, and whose they are."""

    async def listen(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                nursery.start_soon(self._serve_connection, await self._host.network.accept())

    async def _serve_connection(self, accept: Callable[[], Awaitable[Link]]) -> None:
        host, caller, origin = self._host, None, ""
        try:
            link = await accept()
            origin, on_loopback = link.origin, Address(link.origin, 0).is_loopback
            async with link.stream:
                connection = CedarConnection(link.stream)
                with self._limiters[on_loopback].handshake_slot():
                    caller = await handshake.authenticate(
                        host, self._config, connection, on_loopback=on_loopback
                    )
                if caller:
                    await self._serve(connection, caller)
        except (MinicondorError, OSError) as error:
            if type(error) is not ConnectionLost:
                self._log_refusal(caller, origin, error)
        except Exception as error:
            host.log.bug(f"serving {caller.identity if caller else 'a connection'}", error)

    async def _serve(self, connection: CedarConnection, caller: Caller) -> None:
        async with background_tasks() as tasks:
            try:
                if caller.token:
                    check_not_expired_or_revoked(
                        caller.token.claims, self._config, self._host.now()
                    )
                command = command_for(caller, self._config)
                proxy = Proxy(self._host, self._config, command.daemon, caller, tasks)
                await proxy.session()
            except MinicondorError as refusal:
                await handshake.deny(connection, caller.identity, str(refusal))
                raise
            async with self._in_order(caller, command):
                await handshake.admit(connection, caller.identity)
                await command.serve(connection, proxy)

    @contextlib.asynccontextmanager
    async def _in_order(self, caller: Caller, command: Command) -> AsyncIterator[None]:
        """A user's next command sees the effect of one for which the client did not wait."""
        with trio.move_on_after(ONE_WAY_TIMEOUT):
            for earlier, identity in list(self._one_way.items()):
                if identity == caller.identity:
                    await earlier.wait()
        done = trio.Event()
        if command.one_way:
            self._one_way[done] = caller.identity
        try:
            yield
        finally:
            done.set()
            self._one_way.pop(done, None)

    def _log_refusal(self, caller: Caller | None, origin: str, error: Exception) -> None:
        if not caller:
            self._failed_logins.add(now := self._host.now())
            if self._failed_logins.total(now) > MAX_LOGGED_FAILURES:
                return
        why = "".join(each if each.isprintable() else "?" for each in str(error)[:500])
        whom = caller.identity if caller else "a connection"
        self._host.log.info(f"refused {whom} from {origin}: {why}")
