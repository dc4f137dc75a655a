"""The schedd's whole life: load the queue, take up its claims again, and answer until stopped."""

from minicondor.classad import ClassAd, World
from minicondor.config import Config
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.administration import LeaveBrief
from minicondor.wire.claims import ClaimLost, RenewLease, ShadowReady
from minicondor.wire.codec import from_json
from minicondor.wire.files import AwaitTurn, RetrieveOutputs, SpoolInputs
from minicondor.wire.negotiation import Matches, Negotiate
from minicondor.wire.queue import (
    ActOnJobs,
    EditJobs,
    NewCluster,
    QueryHistory,
    QueryJobs,
    Reschedule,
    Submit,
)
from minicondor.wire.trace import ReadTrace
from minicondor.wire.visits import VisitJob

from ..core.gate import Gate
from ..core.host import Host
from ..core.serving import serve
from ..core.session import Commands
from ..core.supervision import keep_alive
from ..core.tasks import alongside
from .actions import Actions
from .admission import Admission
from .claims import Claims
from .local import LocalJobs
from .matching import Matching
from .periodic import enforce_periodic_policy
from .queries import Queries
from .queue import Queue
from .spool import Spool
from .submission import Submissions
from .transfer_queue import TransferQueue
from .visits import Visits
from .winding_up import wind_up


async def main(host: Host, config: Config, brief: bytes) -> None:
    queue = Queue(host, config)
    async with alongside(lambda: keep_alive(host, config), queue.store.db.run) as tasks:
        await queue.load(tasks)
        claims = Claims(host, config, queue, tasks)
        matching = Matching(host, config, queue, claims, tasks)
        local_jobs = LocalJobs(host, config, queue, claims, tasks)
        submissions = Submissions(host, config, queue)
        queries = Queries(host, config, queue)
        spool = Spool(host, config, queue, tasks)
        actions = Actions(host, config, queue)

        def capability(purpose: Level, subject: str) -> Capability | None:
            return (matching if purpose is Level.NEGOTIATION else claims).find(subject)

        commands = (
            Commands()
            .on(NewCluster, submissions.new_cluster)
            .on(Submit, submissions.submit)
            .on(QueryJobs, queries.jobs)
            .on(QueryHistory, queries.history)
            .on(ReadTrace, queries.trace)
            .on(ActOnJobs, actions.act)
            .on(EditJobs, actions.edit)
            .on(SpoolInputs, spool.take_inputs)
            .on(RetrieveOutputs, spool.give_outputs)
            .on(AwaitTurn, TransferQueue(config).give_turn)
            .on(VisitJob, Visits(host, config, queue).put_through)
            .on(Reschedule, matching.reschedule)
            .on(Negotiate, matching.negotiate)
            .on(Matches, matching.take_matches)
            .on(ShadowReady, claims.shadow_ready)
            .on(ClaimLost, claims.claim_lost)
            .on(RenewLease, claims.renew_lease)
        )
        tasks.start_soon(serve, host, Gate(host, capability, users=config), commands)
        tasks.start_soon(matching.advertise)
        tasks.start_soon(local_jobs.start_as_they_come)
        tasks.start_soon(enforce_periodic_policy, config, queue)
        if brief:
            tasks.start_soon(wind_up, host, config, from_json(brief, LeaveBrief), queue, claims)
        host.log.note(f"started at {host.network.address} with {len(queue)} jobs")

        await host.processes.stop_requested()
        claims.closing = True
        await local_jobs.stop()
        await queue.settled()


def check(config: Config) -> None:
    Admission(config, World(float, float), ClassAd())
