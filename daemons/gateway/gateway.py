"""The gateway's whole life: tell clients where it is, then serve one command on each connection."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.security.authorization import levels_of
from minicondor.security.levels import Level
from minicondor.wire.message import Cause, ConnectionLost, Refused

from ..host.interface import Host, Link
from ..rpc.server import HandshakeLimiter
from ..service.supervision import keep_alive
from ..tasks import background_tasks
from . import actions, handshake, queries, queue_management
from .client_config import ELSEWHERE, write_client_files
from .connection import CedarConnection
from .handshake import Caller
from .proxy import Daemon, Proxy


class Command(NamedTuple):
    daemon: Daemon
    level: Level
    serve: Callable[[CedarConnection, Proxy], Awaitable[None]]


# One for each type of ad, though the query names the type as well.
_AD_QUERIES = (5, 6, 7, 9, 12, 20, 43, 46, 48, 50, 53, 56, 71, 74, 78)
COMMANDS = {
    **dict.fromkeys(_AD_QUERIES, Command("collector", Level.READ, queries.pool_ads)),
    421: Command("schedd", Level.WRITE, actions.reschedule),
    478: Command("schedd", Level.WRITE, actions.act),
    515: Command("schedd", Level.READ, queries.history),
    516: Command("schedd", Level.READ, queries.queue),
    519: Command("schedd", Level.READ, queries.queue),
    1111: Command("schedd", Level.READ, queue_management.serve),
    1112: Command("schedd", Level.WRITE, queue_management.serve),
}
"""By HTCondor's number for each."""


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
        self._limiter = HandshakeLimiter()

    async def listen(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                nursery.start_soon(self._serve_connection, await self._host.network.accept())

    async def _serve_connection(self, accept: Callable[[], Awaitable[Link]]) -> None:
        host, caller = self._host, None
        try:
            async with (await accept()).stream as stream:
                connection = CedarConnection(stream)
                with self._limiter.handshake_slot():
                    caller = await handshake.authenticate(host, connection)
                if caller:
                    await self._serve(connection, caller)
        except (MinicondorError, OSError) as error:
            if type(error) is not ConnectionLost:
                host.log.info(f"refused {caller.user if caller else 'a connection'}: {error}")
        except Exception as error:
            host.log.bug(f"serving {caller}", error)

    async def _serve(self, connection: CedarConnection, caller: Caller) -> None:
        identity = f"{caller.user}@{self._config.text('UID_DOMAIN')}"
        async with background_tasks() as tasks:
            try:
                command = self._command(caller, identity)
                proxy = Proxy(self._host, self._config, command.daemon, caller.user, tasks)
                await proxy.session()
            except MinicondorError as refusal:
                await handshake.deny(connection, identity, str(refusal))
                raise
            await handshake.admit(connection, identity)
            await command.serve(connection, proxy)

    def _command(self, caller: Caller, identity: str) -> Command:
        """The daemons enforce levels too, but most commands cannot pass on their refusal."""
        if not (command := COMMANDS.get(caller.command)):
            why = f"minicondor's gateway does not offer command {caller.command}"
        elif command.level not in levels_of(identity, self._config, self._host.accounts.own.name):
            why = f"this needs the {command.level} level, which {identity} does not have"
        elif caller.needs_encryption:
            why = "minicondor's gateway does not encrypt; use the CONDOR_CONFIG of `minicondor env`"
        elif ELSEWHERE in caller.connect_address:
            why = "minicondor's gateway serves only the schedd on its own host"
        else:
            return command
        raise Refused(Cause.INVALID, why)
