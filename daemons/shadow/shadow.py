"""A shadow's whole life: call the schedd, and serve each claim that it hands over in a task.

It keeps no state. If it dies, or loses the schedd, the schedd hands its claims to another.
"""

import functools
import math
from typing import Any

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.claims import ClaimDropped, ServeClaim, ShadowStarted
from minicondor.wire.codec import from_json
from minicondor.wire.message import Done
from minicondor.wire.spawn_args import ScheddChildSpawnArgs

from ..host.interface import Host
from ..rpc.connection_pool import ConnectionPool
from ..rpc.session import Commands, Exchange
from ..service.supervision import keep_alive
from ..tasks import background_tasks
from .claim_relay import ClaimRelay

STALL_TIMEOUT = 3.0
"""Seconds that a dropped claim's writes may take to stop, before they count as stalled."""


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    args = from_json(spawn_args, ScheddChildSpawnArgs)
    async with background_tasks(lambda: keep_alive(host, config)) as tasks:
        connections = ConnectionPool(host, tasks)

        async def serve_claim(request: ServeClaim, schedd: Exchange[Any]) -> ClaimDropped:
            relay, reason = ClaimRelay(host, config, connections, request), ""
            try:
                async with background_tasks(functools.partial(relay.serve, args.schedd)):
                    await schedd.receive(Done)
            except MinicondorError as error:
                reason = str(error)
            with trio.move_on_after(STALL_TIMEOUT) as stall:
                await relay.files.writes_ended()
            return ClaimDropped(reason, stall.cancelled_caught)

        async def serve_schedd() -> None:
            commands = Commands().on(ServeClaim, serve_claim)
            async with connections.dial(args.schedd, args.capability, commands) as schedd:
                schedd.max_open_requests = math.inf
                await schedd.call(ShadowStarted())
                await schedd.fail_when_closed()

        tasks.start_soon(serve_schedd)
        await host.processes.stop_requested()
