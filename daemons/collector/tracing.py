"""Fetching another host's trace, over the connection by which its master advertises."""

import trio

from minicondor.wire.collector import AdType
from minicondor.wire.message import Cause, ConnectionLost, Refused
from minicondor.wire.trace import ReadTrace, TracePart

from ..host.interface import Host
from ..host.tracing import read_trace
from ..rpc.session import Session
from .ad_store import AdStore

PATIENCE = 5.0


async def fetch_trace(host: Host, board: AdStore, request: ReadTrace) -> TracePart:
    if request.host is None:
        return await read_trace(host, request)
    for key, entry in list(board.entries.items()):
        is_wanted = key.type == AdType.MASTER and entry.listing.ad.text("Machine") == request.host
        if is_wanted and isinstance(entry.connection, Session):
            try:
                with trio.fail_after(PATIENCE):
                    return await entry.connection.call(ReadTrace(request.wanted))
            except (ConnectionLost, trio.TooSlowError):
                break
    raise Refused(Cause.UNAVAILABLE, f"the collector has no contact with {request.host}")
