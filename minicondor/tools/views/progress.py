"""mc_watch_q's progress of batches: plain lines for a pipe, bars for a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from minicondor.model.jobs import JobStatus
from minicondor.tools.views.batches import Batch
from minicondor.tools.views.job_tables import ON_A_SLOT
from minicondor.tools.views.table import Column, printable, table

if TYPE_CHECKING:
    from rich.console import RenderableType

_BAR_WIDTH = 24
_PARTS = {
    "done": ("#", "green"),
    "run": ("=", "cyan"),
    "idle": ("-", "yellow"),
    "held": ("!", "red"),
}


class Progress(NamedTuple):
    """`total` includes the nodes of a DAG, or jobs of a factory, that are not yet in the queue."""

    name: str
    done: int
    run: int
    idle: int
    held: int
    total: int
    active: bool
    failed: int
    """Of those that are done, or of a DAG's nodes."""

    @classmethod
    def of(cls, batch: Batch, failed: int) -> Progress:
        counts = batch.counts
        run = sum(counts[status] for status in ON_A_SLOT)
        idle, held = counts[JobStatus.IDLE], counts[JobStatus.HELD]
        ended = counts[JobStatus.COMPLETED] + counts[JobStatus.REMOVED]
        if batch.is_dag:
            done = max(batch.done, min(ended, batch.total))
        else:
            done = max(batch.total, ended) if batch.is_over else batch.done + ended
        total = max(batch.total, done + run + idle + held)
        return cls(batch.name, done, run, idle, held, total, not batch.is_over, failed)

    def bar(self) -> dict[str, int]:
        """How many cells each part of the bar gets."""
        cells, jobs = {}, 0
        for part in _PARTS:
            start = jobs * _BAR_WIDTH // (self.total or 1)
            jobs += getattr(self, part)
            cells[part] = jobs * _BAR_WIDTH // (self.total or 1) - start
        return cells


def summary(rows: Sequence[Progress]) -> str:
    done, run, idle, held, total = (sum(column) for column in list(zip(*rows, strict=True))[1:6])
    line = f"Total: {total} jobs; {done} done, {run} running, {idle} idle, {held} held"
    failed = sum(row.failed for row in rows)
    return f"{line}; {failed} failed" if failed else line


def _counts(row: Progress) -> list[str]:
    return [str(count or "-") for count in (row.done, row.run, row.idle, row.held, row.total)]


def plain(rows: Sequence[Progress], *, bars: bool) -> list[str]:
    def bar(row: Progress) -> str:
        return f"[{''.join(_PARTS[part][0] * n for part, n in row.bar().items()):{_BAR_WIDTH}}]"

    def count(place: int, heading: str) -> Column[Progress]:
        return Column(heading, 5, lambda row: _counts(row)[place])

    columns = [
        Column[Progress]("BATCH", -12, lambda row: row.name),
        *(count(place, part.upper()) for place, part in enumerate([*_PARTS, "total"])),
    ]
    heading, *lines = table([*columns, Column("PROGRESS", 0, bar)] if bars else columns, rows)
    return [heading, *(line + _failed(row) for line, row in zip(lines, rows, strict=True))]


def _failed(row: Progress) -> str:
    return f" {row.failed} failed" if row.failed else ""


def colourful(rows: Sequence[Progress], *, bars: bool) -> RenderableType:
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    grid.add_column("BATCH", no_wrap=True, max_width=40)
    for part, (_, colour) in [*_PARTS.items(), ("total", ("", ""))]:
        grid.add_column(part.upper(), justify="right", style=colour)
    grid.add_column(no_wrap=True)
    for row in rows:
        bar = Text.assemble(*(("━" * n, _PARTS[part][1]) for part, n in row.bar().items()))
        bar.append("·" * (_BAR_WIDTH - len(bar)), "dim")
        bar.append(f" {100 * row.done // (row.total or 1):3}%")
        last = Text.assemble(bar if bars else "", (_failed(row), "bold red"))
        grid.add_row(Text(printable(row.name)), *_counts(row), last)
    return grid
