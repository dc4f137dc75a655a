"""Reading files into batches, one batch at a time."""

import os
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

from minicondor.files.errors import TransferError, read_error
from minicondor.files.walk import Entry, Listing
from minicondor.model.safe_open import safe_open
from minicondor.wire.files import Batch, Piece

BATCH_BYTES = 1 << 20
BATCH_PIECES = 400


class PackedBatch(NamedTuple):
    batch: Batch
    data: bytes


PackedBatches = Generator[PackedBatch, None, None]


def _raise(problem: TransferError) -> None:
    raise problem


def pack(listing: Listing, on_problem: Callable[[TransferError], None] = _raise) -> PackedBatches:
    """The final batch has `last` set. `on_problem` gets each file that cannot be opened."""
    pieces: list[Piece] = []
    chunks: list[bytes] = []
    size = 0
    for entry in listing:
        if isinstance(entry, TransferError):
            on_problem(entry)
            continue
        for piece, chunk in _read(entry, on_problem):
            if size >= BATCH_BYTES or len(pieces) >= BATCH_PIECES:
                yield PackedBatch(Batch(pieces), b"".join(chunks))
                pieces, chunks, size = [], [], 0
            pieces.append(piece)
            chunks.append(chunk)
            size += len(chunk)
    yield PackedBatch(Batch(pieces, last=True), b"".join(chunks))


def _read(
    entry: Entry, on_problem: Callable[[TransferError], None]
) -> Iterator[tuple[Piece, bytes]]:
    if entry.is_folder:
        yield Piece(entry.name, entry.mode), b""
        return
    try:
        file = safe_open(entry.path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        on_problem(read_error(entry.path, error))
        return
    try:
        size = left = os.fstat(file).st_size  # what is added from now on is not waited for
        more = True
        while more:
            chunk = os.read(file, min(left, BATCH_BYTES))
            left -= len(chunk)
            more = bool(chunk and left)
            yield Piece(entry.name, entry.mode, len(chunk), more, size), chunk
    except OSError as error:
        raise read_error(entry.path, error) from None
    finally:
        os.close(file)
