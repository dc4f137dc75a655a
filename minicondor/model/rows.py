"""The row of a queue statement that a job was made from, as the job's ad records it.

The attribute names are a stored format: they are read back from the history.
"""

import csv
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from minicondor.classad import ClassAd

VARIABLES, VALUES = "QueueVariables", "QueueValues"
"""Each is one line of CSV."""
INDEX, STEP = "QueueItemIndex", "QueueStep"
"""Absent if the index is the job's ProcId, or the step is 0."""
ROW_ATTRIBUTES = VARIABLES, VALUES, INDEX, STEP
RERUN_NOTE = "Rerun of job "
"""Begins the note in the submit event of a job that runs a row again."""

_NEEDS_QUOTES = re.compile(r'[",\r\n]')


class JobRow(NamedTuple):
    values: dict[str, str]
    """By variable, in the order of the queue statement."""
    item_index: int
    step: int


def row_of(job: "ClassAd") -> JobRow | None:
    """None for a job of a plain `queue N`, or one that HTCondor's own client submitted."""
    variables, values = job.text(VARIABLES), job.text(VALUES)
    if not variables or values is None:
        return None
    named = dict(zip(split_cells(variables), split_cells(values), strict=False))
    return JobRow(named, job.integer(INDEX, job.integer("ProcId", 0)), job.integer(STEP, 0))


def join_cells(cells: Sequence[str]) -> str:
    if not _NEEDS_QUOTES.search("".join(cells)):
        return ",".join(cells)
    return ",".join(
        '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
        for cell in cells
    )


def split_cells(line: str) -> list[str]:
    if '"' in line:
        try:
            return next(csv.reader([line]))
        except csv.Error:  # edited by hand, or a cell beyond the module's limit
            pass
    return line.split(",")
