"""The negotiator's whole life: follow the collector, and run a cycle on any news."""

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.collector import AdType, Listing
from minicondor.wire.message import Done
from minicondor.wire.negotiation import Matches, Negotiate, Submitter

from ..core.advertising import Advertiser, daemon_ad, with_collector
from ..core.dialling import CONNECT_TIMEOUT, dial
from ..core.gate import Gate
from ..core.host import Host
from ..core.serving import serve
from ..core.session import Commands, Session
from ..core.supervision import keep_alive
from ..core.tasks import alongside
from .matchmaking import match
from .mirror import Mirror


async def main(host: Host, config: Config, brief: bytes) -> None:
    host.log.note("started")
    mirror = Mirror()
    listing = Listing(daemon_ad(host, config, AdType.NEGOTIATOR))

    async def keep_negotiating() -> None:
        while True:
            with trio.move_on_after(config.real("NEGOTIATOR_INTERVAL")):
                await mirror.news()
            for schedd in mirror.schedds_with_idle_jobs():
                if mirror.offers():
                    await negotiate(host, mirror, schedd)

    async with alongside(
        lambda: keep_alive(host, config),
        lambda: serve(host, Gate(host), Commands()),
        lambda: with_collector(host, config, mirror.follow),
        Advertiser(host, config, lambda: [listing]).run,
        keep_negotiating,
    ):
        await host.processes.stop_requested()


async def negotiate(host: Host, mirror: Mirror, schedd: Listing) -> None:
    assert schedd.capability
    try:
        with trio.fail_after(CONNECT_TIMEOUT):
            address = Address.parse(schedd.ad.text("MyAddress", ""))
            async with dial(host, address, schedd.capability) as session:
                submitters = await _ask(session, mirror.significant())
                if matches := match(submitters, mirror.offers(), host.world):
                    await session.call(Matches(matches))
    except (MinicondorError, trio.TooSlowError) as error:
        host.log.note(f"cannot negotiate with {schedd.ad.text('Name')}: {error or 'no answer'}")


async def _ask(schedd: Session, significant: list[str]) -> list[Submitter]:
    submitters = []
    with schedd.open(Negotiate(significant)) as exchange:
        while isinstance(part := await exchange.receive(Submitter, Done), Submitter):
            submitters.append(part)
    return submitters
