"""One message on the simulated network."""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from minicondor.model.jobs import JobId
from minicondor.wire.codec import name_of
from minicondor.wire.frames import HEADER, Kind

_ROUTINE_REQUESTS = frozenset(
    {"Ping", "Vouch", "WatchToken", "QueryJobs", "QueryHistory", "QueryAds", "AnalyzeJobs"}
)
_WITHOUT_PAYLOAD: dict[int, str] = {
    Kind.CREDIT: "(credit)",
    Kind.CLOSE: "(cancel)",
    Kind.LEAVE: "(leave)",
}


def split_frames(data: bytes) -> Iterator[bytes]:
    """A frame stays with the one that names its session. Other bytes stay in one piece."""
    start = end = 0
    while end + HEADER.size <= len(data):
        length, kind, _ = HEADER.unpack_from(data, end)
        end += HEADER.size + length
        if kind != Kind.SESSION:
            yield data[start:end]
            start = end
    if start < len(data):
        yield data[start:]


@dataclass(eq=False, repr=False)
class WireMessage:
    """A frame, or the end of a connection. Times are seconds since the simulation began."""

    id: int
    sender: str
    """Such as `submit/schedd`."""
    receiver: str
    data: bytes | None
    """Empty when the sender has closed the connection, and None when that is reset."""
    sent: float
    due: float
    kind: int = 0
    exchange: int = 0
    request: "WireMessage | None" = None
    """The one that opened its exchange, unless it is a request itself."""
    _payload_start: int = 0

    def read_header(self, requests: dict[tuple[int, int], "WireMessage"]) -> None:
        """`requests` are the connection's open ones, by session and exchange."""
        data, session, start = self.data or b"", 0, 0
        if len(data) >= 2 * HEADER.size and data[4] == Kind.SESSION:
            session, start = HEADER.unpack_from(data)[2], HEADER.size
        if len(data) < start + HEADER.size:
            return
        length, kind, exchange = HEADER.unpack_from(data, start)
        if start + HEADER.size + length == len(data):
            self.kind, self.exchange, self._payload_start = kind, exchange, start + HEADER.size
            if kind == Kind.OPEN:
                requests[session, exchange] = self
            elif kind == Kind.CLOSE:
                self.request = requests.pop((session, exchange), None)
            else:
                self.request = requests.get((session, exchange))

    @property
    def is_request(self) -> bool:
        return self.kind == Kind.OPEN

    @property
    def type(self) -> str:
        """A name from the protocol or, in brackets, what else it is."""
        if not self.data:
            return "(reset)" if self.data is None else "(closed)"
        if self.kind == Kind.DATA or not self.kind:
            return "(bytes)"
        name = name_of(self.data[self._payload_start : self._payload_start + 64])
        return name or _WITHOUT_PAYLOAD.get(self.kind, "(bytes)")

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        """As JSON values. A field that has its default value is left out."""
        payload = (self.data or b"")[self._payload_start :]
        if self.type.startswith("("):
            return {"length": len(payload)} if payload else {}
        fields: dict[str, Any] = json.loads(payload.partition(b" ")[2])
        return fields

    @property
    def job(self) -> JobId | None:
        """The job that it, or its exchange, is about."""
        match self.fields:
            case {"run": [[int(cluster), int(proc)], _]} | {"job": [int(cluster), int(proc)]}:
                return JobId(cluster, proc)
        return self.request.job if self.request else None

    @property
    def is_routine(self) -> bool:
        """A handshake, a heartbeat, a query, or the end of a connection."""
        request = self.request or self
        if not self.exchange or self.kind > Kind.CLOSE or self.type in _WITHOUT_PAYLOAD.values():
            return True
        if request.type == "Advertise":
            return request is not self or not self.fields.get("changes")
        return request.type in _ROUTINE_REQUESTS

    def __str__(self) -> str:
        about = f" (job {job})" if (job := self.job) else ""
        return f"{self.type} from {self.sender} to {self.receiver}{about}"

    def __repr__(self) -> str:
        return f"<message {self.id}: {self}>"
