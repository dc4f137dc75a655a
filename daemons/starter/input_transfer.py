"""Bringing a run's inputs into its sandbox, from the shadow and from URLs."""

import errno
from collections.abc import Callable, Iterable

from minicondor.files.destinations import folder_destinations
from minicondor.files.errors import TransferError
from minicondor.files.plan import CREDENTIALS, TransferPlan, is_safe
from minicondor.files.unpack import Unpacker
from minicondor.wire.files import FetchInputs
from minicondor.wire.public_files import PublishInputs
from minicondor.wire.runs import RunId

from ..rpc.session import Session
from ..transfer.failures import Direction, raise_if_failed
from ..transfer.plugin_call import TransferRequest, redact_urls
from ..transfer.transfer_stats import TransferStats
from ..transfer.url_transfers import UrlTransfers
from ..transfer.user_files import BatchCallback, UserFiles, ignore_batch
from .sandbox_files import OWN_FILES, SandboxFiles
from .shadow_connection import ShadowConnection


class InputTransfer:
    def __init__(
        self,
        run: RunId,
        plan: TransferPlan,
        local: SandboxFiles,
        files: UserFiles,
        urls: UrlTransfers,
        shadow: ShadowConnection,
    ) -> None:
        self.stats = TransferStats(Direction.INPUT)
        self._run = run
        self._plan = plan
        self._local = local
        self._files = files
        self._urls = urls
        self._shadow = shadow

    async def fetch(self) -> None:
        if self._plan.public_inputs:
            await self._fetch_with_public_inputs()
        elif self._plan.inputs:
            await self._fetch_inputs()
        if self._plan.downloads:
            await self._download()

    async def fetch_checkpoint(self) -> None:
        request = FetchInputs(self._run, checkpoint=True)
        await self._shadow.with_reconnect(
            lambda shadow: self._fetch(shadow, request, lambda: None, ignore_batch)
        )

    async def _fetch_inputs(self, skip: Iterable[str] = ()) -> None:
        request = FetchInputs(self._run, skip=tuple(skip))

        async def fetch(shadow: Session) -> None:
            self.stats.restart()
            await self._fetch(shadow, request, self._local.remember_inputs, self.stats.watch)

        await self._shadow.with_reconnect(fetch)

    async def _fetch_with_public_inputs(self) -> None:
        """The others come first, since a plugin may need them. What HTTP fails to bring follows."""
        from .public_inputs import FEW_TRIES, download_public

        request = PublishInputs(self._run)
        published = await self._shadow.with_reconnect(lambda shadow: shadow.call(request))
        self._urls.warnings += published.warnings
        names = {item.name for item in self._plan.public_inputs}.difference(OWN_FILES)
        wanted = [each for each in published.files if each.name in names]
        await self._fetch_inputs(skip=(each.name for each in wanted))
        if wanted:
            urls = self._urls.with_variables(FEW_TRIES)
            arrived, warnings = await download_public(
                wanted, self._local.path, self._files, urls, self.stats
            )
            self._urls.warnings += warnings
            if len(arrived) < len(wanted):
                await self._fetch_inputs(skip=arrived)
            await self._files.do(self._local.remember_inputs)

    async def _fetch(
        self,
        shadow: Session,
        request: FetchInputs,
        on_done: Callable[[], None],
        watch: BatchCallback,
    ) -> None:
        unpacker = Unpacker(folder_destinations(self._local.path, dropping=OWN_FILES), on_done)
        with shadow.open(request) as exchange:
            early = await self._files.receive(unpacker, exchange, watch)
            raise_if_failed(early or await exchange.reply())

    async def _download(self) -> None:
        requests = []
        for url, name in self._plan.downloads:
            if name and not is_safe(name):
                raise TransferError(errno.EINVAL, f"{redact_urls(url)} names no file")
            if name not in (*OWN_FILES, CREDENTIALS):
                requests.append(TransferRequest(url, f"{self._local.path}/{name}"))
        await self._urls.move(requests, self.stats, upload=False)
        if not all(name for _, name in self._plan.downloads):
            await self._files.do(self._local.restore_own_files)
        await self._files.do(self._local.remember_inputs)
