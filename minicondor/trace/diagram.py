"""A job's trace as a sequence diagram: in text for a terminal, or in Mermaid for slides."""

import itertools
import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from minicondor.trace.summaries import mark_unprintable
from minicondor.wire.trace import What

_STROKES = {What.REPLY: "╌", What.SPAWN: "┄"}
_SIGNS = {What.STATE: "◆", What.EVENT: "●", What.EXIT: "○", What.DEATH: "✖"}
_COLOURS = {What.STATE: 33, What.EVENT: 32, What.SPAWN: 35, What.EXIT: 35, What.DEATH: 31}
_FAINT, _CYAN = 2, 36
_CLOCK_WIDTH = 12


@dataclass
class DiagramStep:
    """A step, as people and `--json` get it. Only a message and a spawn have a receiver."""

    time: float
    kind: What
    sender: str
    receiver: str | None
    name: str
    detail: str = ""
    claim: str | None = None
    routine: bool = False
    """One of many alike, such as a lease's renewals."""
    fields: Any = None

    @property
    def words(self) -> str:
        return f"{self.name}: {self.detail}" if self.detail else self.name


class Diagram:
    """Each step is a row: its time, an arrow or a sign among the lifelines, and its words."""

    def __init__(
        self, lanes: list[str], began: float, width: int = 100, *, colour: bool = False
    ) -> None:
        self.lanes = lanes
        self._began = began
        self._colour = colour
        self._lane_width = 11 if width >= _CLOCK_WIDTH + 11 * len(lanes) + 22 else 6
        self._margin = _CLOCK_WIDTH + self._lane_width * (len(lanes) - 1) + 3
        self._text_width = max(24, width - self._margin)

    def heading(self) -> Iterator[str]:
        """Where the lanes are too close for their names, these take turns on two rows."""
        rows = [""] * (1 if self._lane_width > 6 else 2)
        for index, lane in enumerate(self.lanes):
            name, row = mark_unprintable(lane)[:10], index % len(rows)
            start = _CLOCK_WIDTH + index * self._lane_width - len(name) // 2
            rows[row] = rows[row].ljust(start) + name
        return (self._paint(row, 1) for row in rows if row)

    def rows(self, steps: Iterable[DiagramStep], *, verbose: bool = False) -> Iterator[str]:
        for folded, group in itertools.groupby(steps, lambda step: step.routine and not verbose):
            if folded:
                yield self._aside(f"({len(list(group))} routine messages)")
                continue
            for step in group:
                yield from self._step(step)
                if verbose and step.fields:
                    yield from map(self._aside, _outline(step.fields, "  "))

    def _step(self, step: DiagramStep) -> Iterator[str]:
        lines, start = self._lifelines(), self.lanes.index(step.sender) * self._lane_width
        figure = _SIGNS.get(step.kind, "●")
        if step.receiver and step.receiver != step.sender:
            start, end = sorted((start, goal := self.lanes.index(step.receiver) * self._lane_width))
            shaft = _STROKES.get(step.kind, "─") * (end - start - 2)
            figure = f"├{shaft}▶│" if goal == end else f"│◀{shaft}┤"
        colour = _COLOURS.get(step.kind, _CYAN)
        words = mark_unprintable(step.words)
        if step.kind in (What.DEATH, What.EXIT):
            words = f"the {step.sender} {words}"
        first, *rest = textwrap.wrap(
            words, self._text_width, subsequent_indent="  ", max_lines=6
        ) or [""]
        yield (
            self._paint(f"{step.time - self._began:9.3f} s ", _FAINT)
            + self._paint(lines[:start], _FAINT)
            + self._paint(figure, colour)
            + self._paint(lines[start + len(figure) :], _FAINT)
            + f"  {self._paint(first, colour) if step.kind in _COLOURS else first}"
        )
        yield from map(self._aside, rest)

    def _aside(self, text: str) -> str:
        return self._paint(
            f"{' ' * _CLOCK_WIDTH}{self._lifelines()}  {mark_unprintable(text)}", _FAINT
        )

    def _lifelines(self) -> str:
        return (" " * (self._lane_width - 1)).join("│" * len(self.lanes))

    def _paint(self, text: str, code: int) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._colour and text else text


def mermaid(
    heading: str, lanes: list[str], steps: list[DiagramStep], *, verbose: bool = False
) -> str:
    ids = {lane: f"p{number}" for number, lane in enumerate(lanes)}
    lines = [f"title {heading}"]
    lines += (f"participant {id} as {_for_mermaid(lane)}" for lane, id in ids.items())
    for step in steps:
        words = _for_mermaid(step.words)
        if step.routine and not verbose:
            continue
        if step.receiver:
            arrow = {What.REPLY: "-->>", What.SPAWN: "--)"}.get(step.kind, "->>")
            lines.append(f"{ids[step.sender]}{arrow}{ids[step.receiver]}: {words}")
        else:
            lines.append(f"Note over {ids[step.sender]}: {words}")
    return "\n    ".join(["sequenceDiagram", *lines])


def _for_mermaid(text: str) -> str:
    short = text if len(text) <= 60 else f"{text[:59]}…"
    return re.sub(r"[^\w @./→…,:()-]", lambda sign: f"#{ord(sign[0])};", mark_unprintable(short))


def _outline(fields: dict[str, Any], indent: str) -> Iterator[str]:
    """Ads come out as `Name = value`, an attribute on each line."""
    for name, value in fields.items():
        for part in value if _holds_records(value) else [value]:
            if isinstance(part, dict) and part.keys() != {"expr"}:
                yield f"{indent}{name}:"
                yield from _outline(part, f"{indent}  ")
            else:
                text = part["expr"] if isinstance(part, dict) else json.dumps(part)
                yield f"{indent}{name} = {'undefined' if part is None else text}"


def _holds_records(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)
