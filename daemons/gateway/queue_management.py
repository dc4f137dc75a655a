"""Writing to the queue: `condor_submit`, `condor_qedit`, `Schedd.submit` and `Schedd.edit`.

The client expands the submit file itself and makes many small calls on one connection. The answer
to a call is a number; -1 is followed by an errno. Nothing reaches the queue before the commit.
"""

import errno
from collections.abc import Awaitable, Callable

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import JobId, id_of
from minicondor.wire.exchange import MessageTooLarge
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import (
    Commit,
    EditJobs,
    NewCluster,
    QueryJobs,
    Selection,
    SubmissionMessages,
    Submit,
    Submitted,
)

from ..rpc.session import Session
from .cedar import Field, Fields, ad_of
from .connection import CedarConnection
from .job_factory import ITEMS
from .job_sets import assign_ids
from .job_translation import capabilities, translate
from .proxy import Proxy
from .transaction import CLUSTER_AD, Transaction

Answer = list[Field] | None

CLOSE = 10028
NO_ANSWER, ONLY_MY_JOBS, DRY_RUN = 1 << 1, 1 << 4, 1 << 5
_ERRNOS = {Cause.PERMISSION: errno.EACCES, Cause.NOT_FOUND: errno.ENOENT}


async def serve(connection: CedarConnection, schedd: Proxy) -> None:
    manager = QueueManager(schedd)
    while (number := (call := await connection.receive()).integer()) != CLOSE:
        if answer := await manager.answer(number, call):
            await connection.send(*answer)


class QueueManager:
    def __init__(self, schedd: Proxy) -> None:
        self._schedd = schedd
        self._identity = schedd.caller.identity
        self._max_jobs = schedd.config.integer("MAX_JOBS_PER_SUBMISSION")
        self._transaction = Transaction(self._max_jobs)

    async def answer(self, number: int, call: Fields) -> Answer:
        if number not in CALLS:
            # Answers have many shapes, and some take -1 for "no more", so hang up instead.
            raise Refused(Cause.INVALID, f"queue management call {number} is not offered")
        try:
            return await CALLS[number](self, call)
        except Refused as refusal:
            self._fail(refusal)
            return [-1, _errno(refusal)]

    async def capabilities(self, call: Fields) -> Answer:
        return [capabilities(self._schedd.caller.subsystem)]

    async def begin(self, call: Fields) -> Answer:
        return [0]

    async def abort(self, call: Fields) -> Answer:
        self._transaction = Transaction(self._max_jobs)
        return [0]

    async def act_as(self, call: Fields) -> Answer:
        if call.text() not in ("", self._identity.partition("@")[0], self._identity):
            raise Refused(Cause.PERMISSION, "nobody may act as another user here")
        return [0]

    async def new_cluster(self, call: Fields) -> Answer:
        try:
            reserved = await self._schedd.call(NewCluster())
            self._transaction.add_cluster(reserved.cluster)
        except Refused as refusal:
            return _error_with_reason(refusal)
        return [reserved.cluster]

    async def drop_cluster(self, call: Fields) -> Answer:
        self._transaction.drop_cluster(call.integer())
        return [0]

    async def new_job(self, call: Fields) -> Answer:
        return [self._transaction.add_job(call.integer())]

    async def set_items(self, call: Fields) -> Answer:
        cluster, _flags = call.integer(), call.integer()
        items = call.take(len(call)).decode(errors="surrogateescape")
        try:
            self._transaction.factory(cluster, len(items)).items = items
        except Refused as refusal:
            self._fail(refusal)
            return ["", 0, -1, _errno(refusal)]
        return [ITEMS, items.count("\n"), 0]

    async def set_factory(self, call: Fields) -> Answer:
        cluster, limit, _file, digest = call.integer(), call.integer(), call.text(), call.text()
        factory = self._transaction.factory(cluster, len(digest))
        factory.digest, factory.limit = digest, limit
        return [0]

    async def set_attribute(self, call: Fields) -> Answer:
        job = JobId(call.integer(), call.integer())
        value, name, flags = call.expression(), call.text(), call.byte() if call else 0
        try:
            if self._transaction.is_new(job.cluster):
                self._transaction.set(job, name, value)
            else:
                await self._edit(_selection_of(job), name, value, flags)
        except Refused as refusal:
            if not flags & NO_ANSWER:
                raise
            self._fail(refusal)
        return None if flags & NO_ANSWER else [0]

    async def set_by_constraint(self, call: Fields) -> Answer:
        selection = Selection(constraint=call.expression())
        value, name, flags = call.expression(), call.text(), call.byte() if call else 0
        return [await self._edit(selection, name, value, flags)]

    async def get_integer(self, call: Fields) -> Answer:
        job, name = JobId(call.integer(), call.integer()), call.text()
        ads, _ = await self._schedd.ads(QueryJobs(_selection_of(job), [name], limit=1))
        value = ads[0].integer(name) if ads else None
        return [-1, errno.ENOENT] if value is None else [0, value]

    async def get_jobs(self, call: Fields) -> Answer:
        selection, names = Selection(constraint=call.expression() or None), call.text().split()
        ads, _ = await self._schedd.ads(QueryJobs(selection, names))
        return [*(field for ad in ads for field in (0, ad)), -1, 0]

    async def commit(self, call: Fields) -> Answer:
        transaction, self._transaction = self._transaction, Transaction(self._max_jobs)
        try:
            warnings = await self._commit(transaction)
        except MinicondorError as error:
            return _error_with_reason(error)
        return [0, ClassAd({"WarningReason": "\n".join(warnings)})]

    async def _commit(self, transaction: Transaction) -> list[str]:
        if transaction.failure:
            raise transaction.failure
        warnings = []
        config, is_remote = self._schedd.config, self._schedd.caller.token is not None
        if clusters := await self._schedd.host.disk.run_blocking(
            lambda: transaction.clusters(config)
        ):
            for cluster in clusters:
                warnings += translate(cluster, config, is_remote=is_remote)
            await assign_ids(self._schedd, clusters)
            submitted = await self._schedd.with_connection(
                lambda session: _submit(session, clusters)
            )
            warnings += submitted.warnings
        for request in transaction.edits():
            await self._schedd.call(request)
        return warnings

    async def _edit(self, selection: Selection, name: str, value: str, flags: int) -> int:
        """Clients need to know now whether the edit can be made, and to how many jobs."""
        # No job is in cluster 0, so this only has the schedd judge the name and the value.
        await self._schedd.call(EditJobs(Selection(clusters=[0]), ad_of([(name, value)])))
        query = QueryJobs(
            selection, ["ClusterId", "ProcId", "User"], mine=bool(flags & ONLY_MY_JOBS)
        )
        ads, totals = await self._schedd.ads(query)
        if not ads:
            raise Refused(Cause.NOT_FOUND, f"there is no such job in which to set {name}")
        if not totals.superuser and any(ad["User"] != self._identity for ad in ads):
            raise Refused(Cause.PERMISSION, f"cannot set {name} in another user's job")
        if not flags & DRY_RUN:
            jobs = (id_of(ad) for ad in ads)
            self._transaction.edit(jobs, name, value)
        return len(ads)

    def _fail(self, refusal: Refused) -> None:
        if not self._transaction.failure:
            self._schedd.host.log.info(f"refused {self._identity}: {refusal}")
            self._transaction.failure = refusal


CALLS: dict[int, Callable[[QueueManager, Fields], Awaitable[Answer]]] = {
    10002: QueueManager.new_cluster,
    10003: QueueManager.new_job,
    10004: QueueManager.drop_cluster,
    10006: QueueManager.set_attribute,
    10007: QueueManager.commit,
    10009: QueueManager.get_integer,
    10021: QueueManager.set_by_constraint,
    10023: QueueManager.begin,
    10024: QueueManager.abort,
    10026: QueueManager.get_jobs,
    10027: QueueManager.set_attribute,
    10030: QueueManager.act_as,
    10031: QueueManager.commit,
    10032: QueueManager.set_by_constraint,
    10036: QueueManager.capabilities,
    10037: QueueManager.set_factory,
    10039: QueueManager.set_items,
}
"""Where two numbers share a method, the later call adds flags."""


def _errno(error: MinicondorError) -> int:
    return _ERRNOS.get(error.cause, errno.EINVAL) if isinstance(error, Refused) else errno.EINVAL


def _error_with_reason(error: MinicondorError) -> Answer:
    """Only two calls can return an error text. The reasons of the others are logged."""
    return [-1, _errno(error), ClassAd({"ErrorReason": str(error)})]


def _selection_of(job: JobId) -> Selection:
    return Selection(clusters=[job.cluster]) if job.proc == CLUSTER_AD else Selection([job])


async def _submit(schedd: Session, clusters: list[Cluster]) -> Submitted:
    with schedd.open(Submit()) as exchange:
        for message in (messages := SubmissionMessages(clusters)):
            try:
                await exchange.send(message)
            except MessageTooLarge:
                messages.split(message)
        await exchange.send(Commit())
        return await exchange.reply()
