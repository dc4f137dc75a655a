"""Keeping a running job's X.509 proxy as fresh as its owner's."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import trio

from minicondor.files.errors import TransferError
from minicondor.files.plan import Target
from minicondor.files.unpack import Unpacker
from minicondor.model.x509_proxy import proxy_attributes
from minicondor.wire.files import FetchInputs
from minicondor.wire.runs import RunId

from ..rpc.session import Session
from ..transfer.failures import TransferFailed, raise_if_failed
from ..transfer.user_files import UserFiles, ignore_batch
from .shadow_connection import ShadowConnection


class ProxyRefresh(NamedTuple):
    run_id: RunId
    path: str
    beside: str
    """Where a copy waits until it is known to be whole. The job does not see it there."""
    files: UserFiles
    shadow: ShadowConnection

    async def run(self, interval: float, tell: Callable[[dict[str, Any]], None]) -> NoReturn:
        """A proxy that is missing or half written leaves the job with the one that it has."""
        while True:
            await trio.sleep(max(interval, 0.1))
            with contextlib.suppress(TransferError, TransferFailed, OSError, ValueError):
                await self.shadow.with_reconnect(self._fetch)
                if attributes := await self.files.do(self._install):
                    tell(attributes)

    async def _fetch(self, shadow: Session) -> None:
        with shadow.open(FetchInputs(self.run_id, proxy=True)) as exchange:
            unpacker = Unpacker(lambda name: Target(self.beside))
            early = await self.files.receive(unpacker, exchange, ignore_batch)
            raise_if_failed(early or await exchange.reply())

    def _install(self) -> dict[str, Any]:
        new, old = Path(self.beside), Path(self.path)
        try:
            if old.is_file() and new.read_bytes() == old.read_bytes():
                return {}
            attributes = proxy_attributes(new.read_bytes())
            new.replace(old)
            return attributes
        finally:
            new.unlink(missing_ok=True)
