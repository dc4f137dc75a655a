"""Who may reach which stored credential: a user their own, and a run those of its job."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.message import Cause, Done, Refused
from minicondor.wire.oauth import (
    DeleteCredential,
    FetchCredentials,
    JobCredentials,
    ListCredentials,
    StoreCredential,
    StoredCredentials,
)

from ...host.interface import Host
from ...rpc.session import Commands, Exchange
from ..commands.rights import Rights
from ..job_queue import JobQueue

if TYPE_CHECKING:
    from ...credmon.credmon import Credmon


class Credentials:
    def __init__(self, host: Host, config: Config, queue: JobQueue) -> None:
        self._host = host
        self._config = config
        self._queue = queue
        self._rights = Rights(host, config)

    def register(self, commands: Commands) -> None:
        commands.on(StoreCredential, self._store).on(DeleteCredential, self._delete)
        commands.on(ListCredentials, self._list).on(FetchCredentials, self._fetch)

    async def check(self, owner: str, jobs: Iterable[ClassAd]) -> None:
        """Refuse jobs that would only be held for a credential."""
        for job in jobs:
            with _refusing("nothing was queued: "):
                await self._credmon.check(owner, job)

    @functools.cached_property
    def _credmon(self) -> "Credmon":
        from ...credmon.credmon import Credmon

        return Credmon(self._host, self._config)

    async def _store(self, request: StoreCredential, tool: Exchange[Any]) -> Done:
        self._rights.check_may_submit(tool.peer)
        with _refusing("nothing was stored: "):
            await self._credmon.add(tool.peer.user, request)
        return Done()

    async def _delete(self, request: DeleteCredential, tool: Exchange[Any]) -> Done:
        self._rights.check_may_submit(tool.peer)
        with _refusing():
            await self._credmon.delete(tool.peer.user, request.name)
        return Done()

    async def _list(self, request: ListCredentials, tool: Exchange[Any]) -> StoredCredentials:
        self._rights.check_may_submit(tool.peer)
        with _refusing():
            return StoredCredentials(await self._credmon.describe(tool.peer.user))

    async def _fetch(self, request: FetchCredentials, shadow: Exchange[Any]) -> JobCredentials:
        claim = self._queue.state.claims.get(shadow.peer.name)
        runs = filter(None, (claim.run, claim.next_run) if claim else ())
        job = self._queue.state.job(request.run.job)
        if not (job and any(run.id == request.run for run in runs)):
            raise Refused(Cause.NOT_FOUND, f"this claim does not run job {request.run}")
        try:
            return await self._credmon.for_job(job.owner, job.ad)
        except MinicondorError as error:
            renew_in = self._config.real("SEC_CREDENTIAL_REFRESH")
            return JobCredentials(renew_in=renew_in, problem=str(error))


@contextlib.contextmanager
def _refusing(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except MinicondorError as error:
        raise Refused(Cause.INVALID, f"{prefix}{error}") from None
