"""A standing connection to each schedd. One that is slow or out of reach holds up no other."""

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
from ..tasks import backoff
from .cycle_usage import Reports


@dataclass(eq=False)
class _Line:
    name: str
    listing: Listing
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    session: Session | None = None
    has_recalls: bool = True
    """It may be obeying some, which must be taken back when they are no longer wanted."""


class ScheddConnections:
    def __init__(
        self, host: Host, config: Config, tasks: trio.Nursery, on_connect: Callable[[], None]
    ) -> None:
        self._host = host
        self._tasks = tasks
        self._on_connect = on_connect
        self._patience = config.real("NEGOTIATOR_TIMEOUT")
        self._lines: dict[str, _Line] = {}

    def keep_up_with(self, listed: Mapping[str, Listing]) -> None:
        for name, line in list(self._lines.items()):
            if name not in listed or listed[name].capability != line.listing.capability:
                self._lines.pop(name).scope.cancel()
        for name, listing in listed.items():
            if name not in self._lines:
                self._lines[name] = _Line(name, listing)
                self._tasks.start_soon(self._stay_connected, self._lines[name])

    async def ask(self, significant: list[str]) -> Reports:
        reports: dict[str, list[Submitter]] = {}

        async def ask_one(line: _Line, session: Session) -> None:
            parts = []
            with self._patiently(line) as scope, session.open(Negotiate(significant)) as answer:
                while isinstance(part := await answer.receive(Submitter, Done), Submitter):
                    parts.append(part)
                    scope.deadline = trio.current_time() + self._patience
                reports[line.name] = parts

        async with trio.open_nursery() as nursery:
            for line in self._lines.values():
                if line.session and not line.session.closed.is_set():
                    nursery.start_soon(ask_one, line, line.session)
        return dict(sorted(reports.items()))

    async def tell(self, decided: Mapping[str, Matches]) -> None:
        async def tell_one(line: _Line, session: Session, matches: Matches) -> None:
            with self._patiently(line):
                line.has_recalls = True
                holder = line.listing.ad.text("AuthenticatedIdentity", "")
                for match in matches.matches:  # so that the startd knows how far to trust it
                    match.capability = match.capability.for_holder(holder)
                await session.call(matches)
                line.has_recalls = bool(matches.recalls)

        async with trio.open_nursery() as nursery:
            for name, line in self._lines.items():
                matches = decided.get(name, Matches())
                if line.session and (matches.matches or matches.recalls or line.has_recalls):
                    nursery.start_soon(tell_one, line, line.session, matches)

    @contextlib.contextmanager
    def _patiently(self, line: _Line) -> Iterator[trio.CancelScope]:
        """A failure drops the connection. The schedd is left out until it answers a new one."""
        session = line.session
        try:
            with trio.fail_after(self._patience) as scope:
                yield scope
        except (MinicondorError, trio.TooSlowError) as error:
            self._host.log.info(f"cannot negotiate with {line.name}: {str(error) or 'no answer'}")
            if session:
                session.close()

    async def _stay_connected(self, line: _Line) -> None:
        capability, complaint = line.listing.capability, ""
        assert capability
        with line.scope:
            for pause in backoff(0.05, 5):
                try:
                    address = Address.parse(line.listing.ad.text("MyAddress", ""))
                    async with dial(self._host, address, capability) as line.session:
                        self._on_connect()
                        await line.session.closed.wait()
                except MinicondorError as error:
                    if complaint != (complaint := str(error)):
                        self._host.log.info(f"no contact with the schedd {line.name}: {error}")
                line.session = None
                await trio.sleep(pause)
