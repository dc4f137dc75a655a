"""A run's scratch folder, and getting the job's files into it and out of it."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.files.destinations import into
from minicondor.files.packing import Load, Loads, pack
from minicondor.files.plan import Plan
from minicondor.files.problems import FileProblem
from minicondor.files.unpacking import Unpacker
from minicondor.wire.briefs import StarterBrief
from minicondor.wire.files import DeliverOutputs, FetchInputs, Transferred
from minicondor.wire.runs import Milestone, RunJob

from ..core.host import Host
from ..core.session import Session
from ..transfer.failures import Direction
from ..transfer.failures import TransferFailed as TransferFailed
from ..transfer.ledger import Ledger
from ..transfer.streams import UserFiles
from .scratch import JOB_AD, MACHINE_AD, OWN_FILES, Scratch
from .shadow_line import ShadowLine


class NoSandbox(Exception):
    """This host cannot make a sandbox, which is no fault of the job's."""


class Places(NamedTuple):
    """Where the job finds things."""

    folder: str
    executable: str
    stdin: str
    stdout: str
    stderr: str


class Sandbox:
    def __init__(
        self, host: Host, config: Config, brief: StarterBrief, request: RunJob, serial: int
    ) -> None:
        self.path = f"{brief.scratch}/dir_{serial}"
        self._run = request.run
        self._slot = brief.slot
        self._plan = plan = Plan(request.ad)
        self._transfers = plan.transfers_to(brief.slot)
        self.files = UserFiles(host.disk, brief.account)
        self._scratch = Scratch(self.path, plan)
        self._received, self._sent = Ledger(Direction.INPUT), Ledger(Direction.OUTPUT)
        self.places = _places(plan, self.path if self._transfers else None)

    async def prepare(
        self, job: ClassAd, shadow: ShadowLine, note: Callable[[Milestone], None]
    ) -> None:
        ads = {JOB_AD: job.printOld(), MACHINE_AD: self._slot.printOld()}
        try:
            await self.files.do(self._scratch.make, ads)
        except OSError as error:
            raise NoSandbox(f"cannot make the sandbox {self.path}: {error.strerror}") from None
        if self._transfers:
            note(Milestone.INPUT_STARTED)
            if self._plan.inputs:
                try:
                    _check(await shadow.persist(self._fetch))
                except FileProblem as problem:
                    raise self._failure(Direction.INPUT, problem) from None
                await self.files.do(self._scratch.remember_inputs)
            note(Milestone.INPUT_FINISHED)

    async def deliver(
        self, job: ClassAd, shadow: ShadowLine, note: Callable[[Milestone], None]
    ) -> None:
        if self._transfers:
            note(Milestone.OUTPUT_STARTED)
            try:
                await shadow.persist(self._send)
            except FileProblem as problem:
                raise self._failure(Direction.OUTPUT, problem) from None
            note(Milestone.OUTPUT_FINISHED)

    def statistics(self) -> dict[str, Any]:
        job = self._plan.job
        return {
            "BytesRecvd": float(self._received.total_bytes),
            "BytesSent": float(self._sent.total_bytes),
            **self._received.attributes(job, {}),
            **self._sent.attributes(job, self._plan.streams),
        }

    async def remove(self) -> None:
        if self._scratch.exists:
            await self.files.do(self._scratch.remove)

    async def _fetch(self, shadow: Session) -> Transferred:
        self._received.restart()
        unpacker = Unpacker(into(self.path, dropping=OWN_FILES))
        with shadow.open(FetchInputs(self._run)) as exchange:
            early = await self.files.receive(unpacker, exchange, self._received.watch)
            return early or await exchange.reply()

    async def _send(self, shadow: Session) -> None:
        self._sent.restart()
        problems: list[FileProblem] = []
        loads = pack(self._scratch.outputs(streams_only=False), problems.append)
        if first := await self.files.do(self._first_load, loads):
            with shadow.open(DeliverOutputs(self._run)) as exchange:
                await self.files.send(loads, exchange, self._sent.watch, first)
                _check(await exchange.reply())
        if problems:
            raise problems[0]

    def _first_load(self, loads: Loads) -> Load | None:
        load = next(loads)
        if load.batch.pieces:
            return load
        self._scratch.remove()  # here, because it saves a short job one trip to a thread
        return None

    def _failure(self, direction: Direction, problem: FileProblem) -> TransferFailed:
        where = f"execution point {self._slot.text('Name', '')}"
        return TransferFailed(direction.failure(where, problem))


def _check(reply: Transferred) -> None:
    if reply.failure:
        raise TransferFailed(reply.failure)


def _places(plan: Plan, sandbox: str | None) -> Places:
    names = [plan.job.text(name) or os.devnull for name in ("Cmd", "In", "Out", "Err")]
    if sandbox:
        inputs = [item.name if item else None for item in (plan.executable, plan.stdin)]
        moved = [*inputs, plan.stdout, plan.stderr]
        names = [new or old for new, old in zip(moved, names, strict=True)]
    folder = sandbox or plan.home
    return Places(folder, *(os.path.join(folder, name) for name in names))
