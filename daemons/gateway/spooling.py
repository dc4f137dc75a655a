"""Spooled jobs' files: `Schedd.spool` and `retrieve`, `condor_submit -spool` and its like.

The gateway opens none of them. It passes their bytes between the client and the schedd, which
checks that the job is the caller's, and reads and writes with that user's rights.
"""

import os
import re
import stat
from collections import defaultdict

from minicondor.classad import ClassAd
from minicondor.files.pack import BATCH_BYTES, BATCH_PIECES
from minicondor.files.plan import TransferPlan, is_safe
from minicondor.model.jobs import JobId, JobStatus, id_of
from minicondor.wire.files import (
    Batch,
    Piece,
    RetrieveOutputs,
    SpooledLog,
    SpoolInputs,
    Transferred,
)
from minicondor.wire.message import Cause, Done, ProtocolError, Refused
from minicondor.wire.queue import QueryJobs, Selection

from ..rpc.session import Exchange
from .connection import CedarConnection
from .file_transfer import FileSender, receive_files, report
from .proxy import Proxy

_LOG = "_condor_userlog"
_NEEDED_TO_RETRIEVE = [
    *("ClusterId", "ProcId", "User", "JobStatus", "StageInFinish", "Iwd", "SUBMIT_UserLog"),
    *("Out", "Err", "TransferOut", "TransferErr", "TransferOutputRemaps", "OutputDirectory"),
]


async def take_inputs(connection: CedarConnection, schedd: Proxy) -> None:
    _check_encrypted(connection)
    first, ids = await connection.receive(), await connection.receive()
    _version, count = first.text(), first.integer()
    for job in [JobId(ids.integer(), ids.integer()) for _ in range(count)]:
        with (await schedd.session()).open(SpoolInputs(job)) as exchange:
            upload = _Upload(exchange)
            try:
                await receive_files(connection, upload.add)
                await upload.finish()
            except Refused as refusal:
                await report(connection, refusal)
                raise
        await report(connection)
    await connection.send(1)


class _Upload:
    """A client listens only after its last file, so a refusal is kept until then."""

    def __init__(self, exchange: Exchange[Transferred]) -> None:
        self._exchange = exchange
        self._refusal: Refused | None = None
        self._pieces: list[Piece] = []
        self._data = bytearray()

    async def add(self, piece: Piece, data: bytes) -> None:
        if len(data) > BATCH_BYTES:
            raise ProtocolError("a part of a file is longer than any client sends")
        if not is_safe(piece.name):
            text = f"{piece.name!r} would be outside the job's folder"
            self._refusal = self._refusal or Refused(Cause.INVALID, text)
        if len(self._data) + len(data) > BATCH_BYTES or len(self._pieces) >= BATCH_PIECES:
            await self._flush()
        self._pieces.append(piece)
        self._data += data

    async def finish(self) -> None:
        await self._flush(last=True)
        if self._refusal:
            raise self._refusal
        await self._exchange.reply()

    async def _flush(self, *, last: bool = False) -> None:
        batch, data = Batch(self._pieces, last), bytes(self._data)
        self._pieces, self._data = [], bytearray()
        try:
            if not self._refusal:
                await self._exchange.send(batch)
                await self._exchange.send(data)
        except Refused as refusal:
            self._refusal = refusal


async def give_outputs(connection: CedarConnection, schedd: Proxy) -> None:
    _check_encrypted(connection)
    request = await connection.receive()
    _version, selection = request.text(), Selection(constraint=request.expression())
    jobs, _ = await schedd.ads(QueryJobs(selection, _NEEDED_TO_RETRIEVE))
    mine = [job for job in jobs if job.text("User") == schedd.caller.identity]
    # With no job that can be fetched, the first of the others gives the client its reason.
    jobs = [job for job in mine if TransferPlan(job).spooled] or (mine or jobs)[:1]
    # A client stops at the first job that has not finished.
    jobs.sort(key=lambda job: job.integer("JobStatus") not in (JobStatus.COMPLETED, JobStatus.HELD))
    await connection.send(len(jobs))
    # A client replaces a log rather than add to it, so the last job brings the events of all.
    last_of_log = {_log_of(job): job for job in jobs if job["JobStatus"] == JobStatus.COMPLETED}
    logs: dict[str, bytes] = defaultdict(bytes)
    for job in jobs:
        await connection.send(_destinations(job))
        await (sender := FileSender(connection)).begin()
        with (await schedd.session()).open(RetrieveOutputs(id_of(job))) as exchange:
            try:
                logs[log := _log_of(job)] += await _relay_outputs(exchange, sender)
            except Refused as refusal:
                if not sender.is_within_file:
                    await sender.finish(refusal)
                raise
            if last_of_log.get(log) is job and (events := logs.pop(log)):
                await sender.send(Piece(_LOG, stat.S_IFREG | 0o644, size=len(events)), events)
            await sender.finish()
            await exchange.send(Done())
            await exchange.reply()
    await connection.receive()


async def _relay_outputs(exchange: Exchange[Transferred], sender: FileSender) -> bytes:
    """Gives the job's events."""
    while isinstance(part := await exchange.receive(Batch, SpooledLog), Batch):
        data, at = await exchange.receive_data(), 0
        for piece in part.pieces:
            await sender.send(piece, data[at : at + piece.length])
            at += piece.length
    assert isinstance(part, SpooledLog)
    return part.text


def _destinations(job: ClassAd) -> ClassAd:
    """The ad by which a client decides where each file goes."""
    plan = TransferPlan(job)
    places = {name: plan.target(name).path for name in plan.streams}
    if log := _log_of(job):
        places[_LOG] = log
    escaped = {name: re.sub(r"([;=\\])", r"\\\1", path) for name, path in places.items()}
    remaps = [*map("=".join, escaped.items()), job.text("TransferOutputRemaps", "")]
    ad = job.project(["ClusterId", "ProcId"])
    ad.update(Iwd=os.path.join(plan.home, job.text("OutputDirectory", "")), Cmd="")
    ad["TransferOutputRemaps"] = ";".join(filter(None, remaps))
    return ad


def _log_of(job: ClassAd) -> str:
    name = job.text("SUBMIT_UserLog", "")
    return name and os.path.join(job.text("Iwd", "/"), name)


def _check_encrypted(connection: CedarConnection) -> None:
    if not connection.is_encrypted:
        raise Refused(Cause.INVALID, "files are moved only on a connection encrypted with AES")
