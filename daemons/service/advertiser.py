"""Keeping a daemon's ads in the collector."""

import math
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn

import trio

from minicondor import __version__
from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.condor_version import platform, version
from minicondor.wire.address import COLLECTOR_PORT, Address
from minicondor.wire.admin_commands import Obey, Obeyed
from minicondor.wire.ccb import DialOut
from minicondor.wire.codec import to_json
from minicondor.wire.collector import AdKey, AdType, Advertise, Changes, Listing, ResendAds
from minicondor.wire.frames import MAX_PAYLOAD
from minicondor.wire.message import ConnectionLost, Done
from minicondor.wire.trace import ReadTrace

from ..host.interface import Host
from ..host.tracing import read_trace
from ..rpc.ccb_client import CcbClient
from ..rpc.client import CONNECT_TIMEOUT, dial
from ..rpc.session import Commands, Exchange, Session
from ..tasks import Notifier, Retries, background_tasks
from .daemon_shutdown import watch_for_shutdown
from .statistics import DutyCycle

UPDATE_BATCH_DELAY = 0.25
"""Seconds for which an update that is not urgent waits, so that it can be batched."""
ADS_PER_MESSAGE = 200
PAUSE_PER_AD = 0.0001
"""Seconds between updates, each of which looks at every ad, so that they take little time."""
BYTES_PER_MESSAGE = MAX_PAYLOAD // 2
HEARTBEATS_PER_UPDATE = 10
_DAEMONS_OWN_ADS = (AdType.MASTER, AdType.NEGOTIATOR, AdType.SCHEDD)


def daemon_ad(host: Host, config: Config, kind: AdType, name: str | None = None) -> ClassAd:
    """The attributes that every daemon's ad starts with."""
    machine = config.text("FULL_HOSTNAME")
    return ClassAd(
        {
            "MyType": kind,
            "Name": name or machine,
            "Machine": machine,
            "MyAddress": str(host.network.address),
            "MinicondorVersion": __version__,
            "CondorVersion": version(),
            "CondorPlatform": platform(),
            "DaemonStartTime": int(host.now()),
        }
    )


def collector_address(host: Host, config: Config) -> Address:
    if configured := config.text("COLLECTOR_HOST"):
        return Address.parse(configured, COLLECTOR_PORT)
    if (collector := host.processes.find("collector")) and collector.address:
        return collector.address
    if "collector" in config.daemon_list():
        raise ConnectionLost("it is not running yet")
    raise ConnectionLost("no collector runs on this host, and COLLECTOR_HOST names no other")


async def with_collector(
    host: Host,
    config: Config,
    work: Callable[[Session], Awaitable[object]],
    commands: Commands | None = None,
    at: Address | None = None,
) -> NoReturn:
    """Do `work` on a session with the collector, and again on a new one whenever that is lost."""
    retries, last_error = Retries(0.02, 2), ""
    while True:
        try:
            async with (
                dial(host, at or collector_address(host, config), config, commands) as session,
                background_tasks(lambda: work(session)),
            ):
                await session.closed.wait()
            last_error = ""
        except MinicondorError as error:
            if last_error != (last_error := str(error)):
                host.log.info(f"no contact with {_collector_name(at)}: {error}")
        await retries.pause()


def _collector_name(at: Address | None) -> str:
    return f"the pool at {at}" if at else "the collector"


class Advertiser:
    """Sends whatever has changed in the listings that `build` gives.

    The collector forwards administrators' commands on the same connection, and `obey` runs them.
    `at` names the collector of another pool.
    """

    def __init__(
        self,
        host: Host,
        config: Config,
        build: Callable[[], Iterable[Listing]],
        obey: Callable[[Obey], Awaitable[Obeyed]] | None = None,
        *,
        at: Address | None = None,
    ) -> None:
        self._obey = obey
        self._unanswered = 0
        self._at = at
        self._begun = self._finished = 0
        """How many updates have been started, and completed."""
        self._host = host
        self._config = config
        self._build = build
        self._heartbeat = config.real("UPDATE_INTERVAL") / HEARTBEATS_PER_UPDATE
        self._encoded: dict[int, tuple[Listing, AdKey, bytes]] = {}
        """The last listings by identity. One that `build` gives again must not have changed."""
        self._duty_cycle = DutyCycle(host)
        self._urgent = self._stale = False
        self._last_sent = -math.inf
        self._changed = Notifier()

    def refresh(self, *, urgent: bool = False) -> None:
        if not self._urgent and (urgent or not self._stale):
            self._stale, self._urgent = True, urgent
            self._changed.notify()

    async def flush(self) -> None:
        """Wait until the collector has the listings as they are now."""
        goal = self._begun + 1
        self.refresh(urgent=True)
        await self._changed.until(lambda: self._finished >= goal)

    async def finish(self) -> None:
        """Before an exit, wait until the collector has the listings and every answer."""
        await self._changed.until(lambda: not self._unanswered)
        self._last_sent = -math.inf  # so an update follows the answers, even an empty one
        await self.flush()

    async def run(self) -> NoReturn:
        host, config = self._host, self._config
        commands = Commands().on(Obey, self._run_admin_command) if self._obey else Commands()
        if not self._at:
            commands.on(ReadTrace, lambda request, _: read_trace(host, request))
            commands.on(ResendAds, self._resend)

        async def register_and_update(session: Session) -> None:
            await ccb.register(session)
            await self._send_updates(session)

        async with background_tasks(lambda: watch_for_shutdown(host, config, self._build)) as tasks:
            ccb = CcbClient(
                host, config, lambda: self._at or collector_address(host, config), tasks
            )
            commands.on(DialOut, ccb.dial_out)
            await with_collector(host, config, register_and_update, commands, self._at)

    async def _resend(self, request: ResendAds, collector: Exchange[Any]) -> Done:
        await self.flush()
        return Done()

    async def _run_admin_command(self, request: Obey, collector: Exchange[Any]) -> Obeyed:
        assert self._obey
        self._unanswered += 1
        try:
            outcome = await self._obey(request)
            self._host.log.info(f"{request.signature.author} ordered {request.order}")
            await self.flush()
            return outcome
        finally:
            self._unanswered -= 1
            self._changed.notify()

    async def _send_updates(self, session: Session) -> None:
        sent = await self._send_changes(session, {})
        self._host.log.info(f"listed by {_collector_name(self._at)}")
        while True:
            renewal = trio.current_time() + self._config.real("UPDATE_INTERVAL")
            while trio.current_time() < renewal:
                with trio.move_on_at(min(renewal, trio.current_time() + self._heartbeat)):
                    await self._changed.until(lambda: self._stale)
                    with trio.move_on_after(UPDATE_BATCH_DELAY):
                        await self._changed.until(lambda: self._urgent)
                if trio.current_time() >= renewal:
                    sent = dict.fromkeys(sent, b"")  # all go out again before they expire
                    self._duty_cycle.measure()
                elif not self._stale:
                    await self._advertise(session, Changes())
                    continue
                sent = await self._send_changes(session, sent)
                if len(sent) > ADS_PER_MESSAGE:
                    await trio.sleep(len(sent) * PAUSE_PER_AD)

    async def _send_changes(self, session: Session, sent: dict[AdKey, bytes]) -> dict[AdKey, bytes]:
        self._stale = self._urgent = False
        self._begun += 1
        before, self._encoded = self._encoded, {}
        for listing in self._build():
            known = before.get(id(listing))
            if not known and listing.ad.get("MyType") in _DAEMONS_OWN_ADS:
                listing = Listing(listing.ad.copy(), listing.capability)
                listing.ad.update(self._duty_cycle.attributes)
            self._encoded[id(listing)] = known or (listing, AdKey.of(listing.ad), to_json(listing))
        listings = {key: listing for listing, key, _ in self._encoded.values()}
        current = {key: text for _, key, text in self._encoded.values()}
        changed = {key: text for key, text in current.items() if text != sent.get(key)}
        withdrawn = [key for key in sent if key not in current]
        for key in [key for key, text in changed.items() if len(text) > BYTES_PER_MESSAGE]:
            self._host.log.info(f"the {key.type} ad {key.name[:100]} is too large to be listed")
            del changed[key]
            withdrawn.append(key)
        for part in _in_parts(changed):
            if part or withdrawn or trio.current_time() - self._last_sent > self._heartbeat:
                await self._advertise(session, Changes([listings[key] for key in part], withdrawn))
            withdrawn = []
        self._finished = self._begun
        self._changed.notify()
        return current

    async def _advertise(self, session: Session, changes: Changes) -> None:
        self._last_sent = trio.current_time()
        limit = 2 * self._heartbeat + CONNECT_TIMEOUT
        await session.call_within(CONNECT_TIMEOUT, Advertise(changes, True, limit))


def _in_parts(ads: Mapping[AdKey, bytes]) -> Iterator[list[AdKey]]:
    """The keys for each message. With no ads, there is one empty part."""
    part: list[AdKey] = []
    size = 0
    for key, text in ads.items():
        if len(part) == ADS_PER_MESSAGE or size + len(text) > BYTES_PER_MESSAGE:
            yield part
            part, size = [], 0
        part.append(key)
        size += len(text)
    yield part
