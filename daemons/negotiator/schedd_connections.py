"""A lasting connection to each schedd. One that is slow or out of reach holds up no other."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.collector import Listing
from minicondor.wire.message import Done
from minicondor.wire.negotiation import Matches, Negotiate, Submitter

from ..host.interface import Host
from ..rpc.client import dial
from ..rpc.session import Session
from ..tasks import Retries
from .cycle_usage import Reports


@dataclass(eq=False)
class _Connection:
    name: str
    listing: Listing
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    session: Session | None = None
    has_recalls: bool = True
    """The schedd may still hold recalls, which the next Matches must replace."""


class ScheddConnections:
    def __init__(
        self, host: Host, config: Config, tasks: trio.Nursery, on_connect: Callable[[], None]
    ) -> None:
        self._host = host
        self._tasks = tasks
        self._on_connect = on_connect
        self._timeout = config.real("NEGOTIATOR_TIMEOUT")
        self._connections: dict[str, _Connection] = {}

    def update(self, listed: Mapping[str, Listing]) -> None:
        for name, schedd in list(self._connections.items()):
            if name not in listed or listed[name].capability != schedd.listing.capability:
                self._connections.pop(name).scope.cancel()
        for name, listing in listed.items():
            if name not in self._connections:
                self._connections[name] = _Connection(name, listing)
                self._tasks.start_soon(self._stay_connected, self._connections[name])

    async def ask(self, request: Negotiate) -> Reports:
        reports: dict[str, list[Submitter]] = {}

        async def ask_schedd(schedd: _Connection, session: Session) -> None:
            parts = []
            with self._with_timeout(schedd) as scope, session.open(request) as answer:
                while isinstance(part := await answer.receive(Submitter, Done), Submitter):
                    parts.append(part)
                    scope.deadline = trio.current_time() + self._timeout
                reports[schedd.name] = parts

        async with trio.open_nursery() as nursery:
            for schedd in self._connections.values():
                if schedd.session and not schedd.session.closed.is_set():
                    nursery.start_soon(ask_schedd, schedd, schedd.session)
        return dict(sorted(reports.items()))

    async def send_matches(self, decided: Mapping[str, Matches]) -> None:
        async def tell_schedd(schedd: _Connection, session: Session, matches: Matches) -> None:
            with self._with_timeout(schedd):
                schedd.has_recalls = True
                holder = schedd.listing.ad.text("AuthenticatedIdentity", "")
                for match in matches.matches:  # so that the startd knows how far to trust it
                    match.capability = match.capability.for_holder(holder)
                await session.call(matches)
                schedd.has_recalls = bool(matches.recalls)

        async with trio.open_nursery() as nursery:
            for name, schedd in self._connections.items():
                matches = decided.get(name, Matches())
                has_news = matches.matches or matches.recalls or matches.unmatchable
                if schedd.session and (has_news or schedd.has_recalls):
                    nursery.start_soon(tell_schedd, schedd, schedd.session, matches)

    @contextlib.contextmanager
    def _with_timeout(self, schedd: _Connection) -> Iterator[trio.CancelScope]:
        """A failure drops the connection. The schedd is left out until it answers a new one."""
        session = schedd.session
        try:
            with trio.fail_after(self._timeout) as scope:
                yield scope
        except (MinicondorError, trio.TooSlowError) as error:
            self._host.log.info(f"cannot negotiate with {schedd.name}: {str(error) or 'no answer'}")
            if session:
                session.close()

    async def _stay_connected(self, schedd: _Connection) -> None:
        capability, retries, last_error = schedd.listing.capability, Retries(0.05, 5), ""
        assert capability
        with schedd.scope:
            while True:
                try:
                    address = Address.parse(schedd.listing.ad.text("MyAddress", ""))
                    async with dial(self._host, address, capability) as schedd.session:
                        self._on_connect()
                        await schedd.session.closed.wait()
                except MinicondorError as error:
                    if last_error != (last_error := str(error)):
                        self._host.log.info(f"no contact with the schedd {schedd.name}: {error}")
                schedd.session = None
                await retries.pause()
