"""The collector's whole life: take ads, answer queries, and tell the negotiator what changes."""

from minicondor.config import Config
from minicondor.wire import credentials
from minicondor.wire.admin_commands import Administer
from minicondor.wire.analysis import AnalyzeJobs
from minicondor.wire.ccb import Answer, HoldLine, HoldScheddLine, Knock
from minicondor.wire.collector import Advertise, QueryAds, WatchAds
from minicondor.wire.trace import ReadTrace

from ..auth.authenticator import Authenticator
from ..auth.remote_authenticator import TokenVerifier
from ..host.interface import Host
from ..rpc.server import UnauthenticatedHandlers, serve
from ..rpc.session import Commands
from ..service.supervision import keep_alive
from ..tasks import background_tasks
from .ad_commands import AdCommands
from .invitations import Invitations
from .pilot_tokens import PilotTokens
from .token_requests import TokenRequests


async def main(host: Host, config: Config, spawn_args: bytes) -> None:
    host.log.info(f"started at {host.network.address}")
    async with background_tasks(lambda: keep_alive(host, config)) as tasks:
        ads = AdCommands(host, config, tasks)
        authenticator = Authenticator(host, lambda *name: invitations.find(*name), users=config)
        issuer = authenticator.issuer
        assert issuer
        invitations: Invitations = Invitations(host, config, issuer, ads.store)
        requests, verifier = TokenRequests(config, issuer), TokenVerifier(issuer)

        commands = Commands().on(Advertise, ads.advertise).on(QueryAds, ads.query)
        commands.on(WatchAds, ads.watch).on(AnalyzeJobs, ads.analyze)
        commands.on(Administer, ads.administer).on(ReadTrace, ads.read_trace)
        commands.on(HoldLine, ads.ccb.register).on(HoldScheddLine, ads.ccb.register)
        commands.on(credentials.Join, invitations.join)
        commands.on(credentials.Vouch, verifier.vouch).on(credentials.WatchToken, verifier.watch)
        commands.on(credentials.ListPetitions, requests.list)
        commands.on(credentials.ApprovePetition, requests.approve)
        commands.on(credentials.RevokePilot, PilotTokens(host, config, issuer).revoke)
        unauthenticated: UnauthenticatedHandlers = {
            credentials.Petition: requests.request,
            Knock: ads.ccb.connect_client,
            Answer: ads.ccb.answer,
        }
        tasks.start_soon(serve, host, authenticator, commands, unauthenticated)
        tasks.start_soon(ads.expire_ads)
        await host.processes.stop_requested()
