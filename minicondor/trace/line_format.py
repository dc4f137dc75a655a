"""A step as a line: a JSON list, a tab, and the body just as it crossed the wire.

Nothing is encoded twice to write one, and a search decodes only the lines that it hits.
"""

from collections.abc import Iterator

import msgspec

from minicondor.wire.codec import from_json, to_json
from minicondor.wire.trace import Step

MAX_BODY = 64 << 10


def line_of(step: Step, body: bytes = b"") -> bytes:
    if len(body) > MAX_BODY or b"\n" in body:
        body = b""
    return b"%b\t%b\n" % (to_json(step), body)


class Lines:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._from, self._to = 0, len(data)

    def narrow(self, first: int, last: int | None) -> None:
        """From now on, search only from one place to another, or to the end."""
        self._from, self._to = max(0, first), len(self._data) if last is None else last

    def holding(self, text: str) -> dict[int, Step]:
        """The steps whose lines hold this text, without bodies, by where they begin."""
        return dict(self._search(text.encode()))

    def all(self) -> list[Step]:
        return [step for _, step in self._search(b"\t")]

    def body(self, start: int) -> str:
        begin = self._data.index(b"\t", start) + 1
        return self._data[begin : self._data.index(b"\n", begin)].decode(errors="replace")

    def _search(self, needle: bytes) -> Iterator[tuple[int, Step]]:
        data, end = self._data, self._from
        while (hit := data.find(needle, end, self._to)) >= 0:
            start, end = data.rfind(b"\n", 0, hit) + 1, data.index(b"\n", hit)
            try:
                yield start, from_json(data[start : data.index(b"\t", start, end)], Step)
            except (msgspec.MsgspecError, ValueError):
                continue  # cut short by a full disk, or written by another version
