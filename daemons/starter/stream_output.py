"""Sending what a job prints to its access point while it runs."""

import errno

import trio

from minicondor.files.errors import TransferError
from minicondor.files.growing_file import GrowingFile
from minicondor.wire.files import StreamOutput
from minicondor.wire.runs import RunId

from ..transfer.failures import TransferFailed, raise_if_failed
from ..transfer.user_files import UserFiles
from .shadow_connection import ShadowConnection

POLL_INTERVAL = 0.2
RETRY_INTERVAL = 5.0


class OutputStream:
    def __init__(
        self, run: RunId, name: str, path: str, files: UserFiles, shadow: ShadowConnection
    ) -> None:
        self._run = run
        self._name = name
        self._files = files
        self._shadow = shadow
        self._file = GrowingFile(path)
        # This empty piece truncates whatever an earlier run left there.
        self._unsent: StreamOutput | None = StreamOutput(run, name, 0, b"")

    async def follow(self) -> None:
        """Failures are retried and never stop the job. `finish` reports one that lasts."""
        while True:
            try:
                await self._send_new()
            except (TransferError, TransferFailed):
                await trio.sleep(RETRY_INTERVAL)
            await trio.sleep(POLL_INTERVAL)

    async def finish(self) -> None:
        await self._send_new()
        if self._file.offset:
            last = StreamOutput(self._run, self._name, self._file.offset, b"", last=True)
            raise_if_failed(await self._shadow.with_reconnect(lambda session: session.call(last)))

    def close(self) -> None:
        self._file.close()

    async def _send_new(self) -> None:
        while piece := self._unsent or await self._files.do(self._read):
            raise_if_failed(await self._shadow.with_reconnect(lambda session: session.call(piece)))
            self._unsent = None

    def _read(self) -> StreamOutput | None:
        try:
            data = self._file.read()
        except TransferError as problem:
            if problem.subcode == errno.ENOENT:
                return None
            raise
        if data:
            self._unsent = StreamOutput(self._run, self._name, self._file.offset - len(data), data)
        return self._unsent
