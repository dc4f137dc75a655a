"""Sending a run's outputs from its sandbox, to URLs and to the shadow."""

import errno
import os
from typing import TYPE_CHECKING

from minicondor.files.destinations import COLLISION_SUFFIX
from minicondor.files.errors import TransferError, read_error
from minicondor.files.pack import PackedBatch, PackedBatches, pack
from minicondor.files.plan import TransferPlan
from minicondor.files.walk import Listing
from minicondor.wire.files import DeliverOutputs
from minicondor.wire.runs import RunId

from ..rpc.session import Session
from ..transfer.failures import Direction, raise_if_failed
from ..transfer.plugin_call import TransferRequest
from ..transfer.transfer_stats import TransferStats
from ..transfer.url_transfers import UrlTransfers
from ..transfer.user_files import UserFiles
from .sandbox_files import SandboxFiles

if TYPE_CHECKING:
    from .credential_refresh import CredentialRefresh


class OutputTransfer:
    def __init__(
        self,
        run: RunId,
        plan: TransferPlan,
        local: SandboxFiles,
        files: UserFiles,
        urls: UrlTransfers,
        credentials: "CredentialRefresh | None",
    ) -> None:
        self.stats = TransferStats(Direction.OUTPUT)
        self._run = run
        self._plan = plan
        self._local = local
        self._files = files
        self._urls = urls
        self._credentials = credentials

    async def upload(self, outputs: Listing) -> None:
        plan = self._plan
        streams_urls = {plan.target(name).url for name in plan.streams}

        def url_of(name: str) -> str | None:
            target = plan.target(name)
            if target.below and name not in plan.streams and target.url in streams_urls:
                target = target._replace(below=target.below + COLLISION_SUFFIX)
            return target.url

        def list_requests() -> list[TransferRequest]:
            # Any problem is met again, and reported, when the other outputs are sent.
            entries = (entry for entry in outputs if not isinstance(entry, TransferError))
            urls = ((url_of(entry.name), entry) for entry in entries)
            return [TransferRequest(url, entry.path, entry.is_folder) for url, entry in urls if url]

        def first_missing() -> TransferError | None:
            missing = (each.path for each in requests if not os.path.lexists(each.path))
            return next((read_error(path, OSError(errno.ENOENT, "")) for path in missing), None)

        if requests := await self._files.do(list_requests):
            missing = await self._files.do(first_missing)
            if self._credentials:
                await self._credentials.renew()
            try:
                await self._urls.move(requests, self.stats, upload=True)
            except TransferError as problem:
                text = f"{missing}; {problem}" if missing else str(problem)
                raise TransferError(problem.subcode, text) from None
            if missing:
                self._urls.warnings.append(f"A plugin claimed to send a missing output: {missing}")

    async def send(self, shadow: Session, outputs: Listing) -> None:
        self.stats.restart()
        if self._plan.has_uploads:
            target = self._plan.target
            outputs = (e for e in outputs if isinstance(e, TransferError) or not target(e.name).url)
        problems: list[TransferError] = []
        batches = pack(outputs, problems.append)
        if first := await self._files.do(self._first_batch, batches):
            with shadow.open(DeliverOutputs(self._run)) as exchange:
                await self._files.send(batches, exchange, self.stats.watch, first)
                raise_if_failed(await exchange.reply())
        if problems:
            raise problems[0]

    def _first_batch(self, batches: PackedBatches) -> PackedBatch | None:
        packed = next(batches)
        if packed.batch.pieces:
            return packed
        if not self._plan.has_uploads:  # which a new starter would do again
            self._local.remove()  # here, because it saves a short job one trip to a thread
        return None
