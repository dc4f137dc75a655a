"""One claim in a shadow: reach its starter, then pass messages and serve files until a link breaks.

Work on files is done in threads, so a stalled disk holds up only the transfer that needs it.
"""

from typing import Any

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.claims import (
    ActivateClaim,
    ClaimLost,
    Ping,
    ReleaseClaim,
    RenewLease,
    ServeClaim,
    ShadowReady,
)
from minicondor.wire.job_access import VisitRun
from minicondor.wire.message import Cause, Message, Refused, Request
from minicondor.wire.oauth import FetchCredentials
from minicondor.wire.runs import (
    AwaitNodes,
    NextWithdrawn,
    Orders,
    Progress,
    RunEnded,
    RunJob,
    WithdrawNext,
)

from ..host.interface import Host
from ..rpc.connection_pool import ConnectionPool
from ..rpc.relay import relay
from ..rpc.session import Commands, Exchange, Session
from ..tasks import background_tasks, backoff
from .files import JobFiles


class ClaimRelay:
    _schedd: Session
    _starter: Session

    def __init__(
        self, host: Host, config: Config, connections: ConnectionPool, request: ServeClaim
    ) -> None:
        self.files = JobFiles(host, config, lambda: self._schedd)
        self._host = host
        self._config = config
        self._connections = connections
        self._request = request
        self._has_run = False

    async def serve(self, schedd: Address) -> None:
        """Ends only by raising."""
        dial, claim = self._connections.dial, self._request.claim
        from_schedd = Commands().on(RunJob, self._relay_run)
        from_schedd.on(ReleaseClaim, self._forward_to_starter)
        from_schedd.on(VisitRun, lambda request, schedd: relay(request, schedd, self._starter))
        from_starter = self.files.commands().on(RenewLease, self._forward_to_schedd)
        from_starter.on(AwaitNodes, self._forward_to_schedd)
        from_starter.on(FetchCredentials, self._forward_to_schedd)
        async with (
            dial(schedd, claim, from_schedd) as self._schedd,
            background_tasks(self._schedd.fail_when_closed) as tasks,
        ):
            address = self._request.starter or await self._activate()
            async with dial(address, claim, from_starter) as self._starter:
                tasks.start_soon(self._starter.fail_when_closed)
                await self._schedd.call(ShadowReady(address))
                await self._keep_pinging()

    async def _activate(self) -> Address:
        """Activate the claim, with retries. The schedd ends this if the lease expires first."""
        address, claim = self._request.startd, self._request.claim
        assert address
        pauses = backoff(0.05, self._config.real("RECONNECT_BACKOFF_CEILING"))
        while True:
            try:
                async with self._connections.dial(address, claim) as startd:
                    with trio.fail_after(self._config.real("NOT_RESPONDING_TIMEOUT")):
                        found = await startd.call(ActivateClaim())
                if address.route:
                    return address.beside(found.process or f"starter.{claim.subject}")
                return found.starter
            except (MinicondorError, trio.TooSlowError) as error:
                if isinstance(error, Refused) and error.cause is Cause.NOT_FOUND:
                    await self._schedd.call(ClaimLost(str(error)))
                    raise
                self._host.log.info(f"claim {claim.subject}: no answer from the startd: {error}")
            await trio.sleep(next(pauses))

    async def _keep_pinging(self) -> None:
        """One claim's ping will do for all that share its connection."""
        interval, connection = self._config.real("ALIVE_INTERVAL"), self._starter.connection
        while True:
            await trio.sleep(interval)
            # Until it gets a run, only a ping tells the starter where to renew its lease.
            if not self._has_run or trio.current_time() - connection.last_heard >= interval / 2:
                await self._starter.call_within(self._config.real("NOT_RESPONDING_TIMEOUT"), Ping())

    async def _relay_run(self, request: RunJob, schedd: Exchange[Any]) -> RunEnded:
        self._has_run = True
        self.files.begin(request)
        with self._starter.open(request, schedd.changed) as starter:

            def has_order() -> bool:
                return schedd.can_receive() and starter.can_send()

            while True:
                await schedd.changed.until(lambda: starter.can_receive() or has_order())
                if not starter.can_receive():
                    await starter.send(await schedd.receive(Orders, WithdrawNext))
                    continue
                message = await starter.receive(Progress, NextWithdrawn, RunEnded)
                if isinstance(message, RunEnded):
                    return message
                await schedd.send(message)

    async def _forward_to_starter(self, request: Request[Any], _: Exchange[Any]) -> Message:
        reply: Message = await self._starter.call(request)
        return reply

    async def _forward_to_schedd(self, request: Request[Any], _: Exchange[Any]) -> Message:
        reply: Message = await self._schedd.call(request)
        return reply
