"""Serving the current run's files to its starter."""

from typing import Any

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.files.destinations import homeward
from minicondor.files.packing import pack
from minicondor.files.plan import Plan
from minicondor.files.problems import FileProblem
from minicondor.files.unpacking import CarefulUnpacker
from minicondor.files.walking import walk
from minicondor.wire.files import DeliverOutputs, FetchInputs, Transferred
from minicondor.wire.message import Cause, Refused
from minicondor.wire.runs import RunId

from ..core.host import Host
from ..core.session import Commands, Exchange
from ..core.tasks import Bell
from ..transfer.failures import Direction
from ..transfer.streams import UserFiles, unwatched


class JobFiles:
    def __init__(self, host: Host, config: Config) -> None:
        self._files = UserFiles(host.disk, host.accounts.own)
        self._where = f"access point {config.text('FULL_HOSTNAME')}"
        self._run: RunId | None = None
        self._begun = Bell()

    def begin(self, run: RunId, ad: ClassAd) -> None:
        if run != self._run:
            self._run, self._ad = run, ad
            self._begun.ring()

    def commands(self) -> Commands:
        return Commands().on(FetchInputs, self._send_inputs).on(DeliverOutputs, self._take_outputs)

    async def _plan(self, run: RunId) -> Plan:
        await self._begun.until(lambda: self._run)
        if run != self._run:
            raise Refused(Cause.INVALID, f"job {run} is over")
        return Plan(self._ad)

    async def _send_inputs(self, request: FetchInputs, starter: Exchange[Any]) -> Transferred:
        plan = await self._plan(request.run)
        try:
            await self._files.send(pack(walk(plan.inputs, plan.home)), starter, unwatched)
        except FileProblem as problem:
            return Transferred(Direction.INPUT.failure(self._where, problem))
        return Transferred()

    async def _take_outputs(self, request: DeliverOutputs, starter: Exchange[Any]) -> Transferred:
        unpacker = CarefulUnpacker(homeward(await self._plan(request.run)), str(request.run.job))
        try:
            await self._files.receive(unpacker, starter, unwatched)
        except FileProblem as problem:
            return Transferred(Direction.OUTPUT.failure(self._where, problem))
        return Transferred()
