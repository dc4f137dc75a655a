"""How a notebook shows a simulated pool, and its story."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from minicondor.trace.diagram import DiagramStep
from minicondor.trace.job_trace import DAEMONS
from minicondor.trace.svg import AMBER, DAEMON_COLOURS, GREY, LINE, RED, Picture, sequence_svg
from minicondor.wire.trace import What

from ..host.interface import kind_of
from .timeline import EPOCH, Line

MAX_HOSTS, MAX_PROCESSES, MAX_STATE_LINES = 12, 12, 14
_COLUMNS, _WIDTH, _GAP, _LINE = 3, 300, 10, 15


class Story(str):
    """Text, which a notebook shows as a sequence diagram."""

    lines: Sequence[Line] = ()

    def _repr_svg_(self) -> str:
        steps = list(map(_diagram_step, self.lines))
        names = {name for step in steps for name in (step.sender, step.receiver) if name}
        lanes = [*sorted(names - {*DAEMONS}), *(name for name in DAEMONS if name in names)]
        return sequence_svg("The pool's story", lanes, steps, EPOCH)


def _diagram_step(line: Line) -> DiagramStep:
    host, _, process = line.who.partition("/")
    if line.is_message:
        name, _, rest = line.text.partition(" -> ")
        receiver, _, job = rest.partition(" (")
        ends = kind_of(process), kind_of(receiver)
        return DiagramStep(line.time, What.REQUEST, *ends, name, job.removesuffix(")"))
    kind = What.EVENT if process else What.DEATH
    return DiagramStep(line.time, kind, kind_of(process), None, host, line.text)


def pool_svg(
    title: str, hosts: Mapping[str, Mapping[str, Any]], states: Mapping[str, Mapping[str, Any]]
) -> str:
    """Each host is a box, which holds its daemons and their states."""
    contents = {
        host: [
            (name.partition("/")[2], state["frozen"], _cut(list(_state_lines(state))))
            for name, state in states.items()
            if name.startswith(f"{host}/")
        ][:MAX_PROCESSES]
        for host in list(hosts)[:MAX_HOSTS]
    }
    heights = [34 + sum(30 + _LINE * len(each[2]) for each in own) for own in contents.values()]
    rows = [max(heights[at : at + _COLUMNS]) + _GAP for at in range(0, len(heights), _COLUMNS)]
    picture = Picture(_GAP + _COLUMNS * (_WIDTH + _GAP), 34 + sum(rows))
    more = f"; the first {MAX_HOSTS} of {len(hosts)} hosts" if len(hosts) > MAX_HOSTS else ""
    picture.text(12, 22, title + more, font_size=13, font_weight=600)
    for index, (host, processes) in enumerate(contents.items()):
        row, column = divmod(index, _COLUMNS)
        x, y = _GAP + column * (_WIDTH + _GAP), 34 + sum(rows[:row])
        size = {"width": _WIDTH, "height": rows[row] - _GAP}
        picture.add("rect", x=x, y=y, **size, rx=8, fill="none", stroke=LINE)
        picture.text(x + 10, y + 20, host, 16, font_size=13, font_weight=600)
        remark, colour = _remark(hosts[host])
        picture.text(x + _WIDTH - 10, y + 20, remark, 28, fill=colour, text_anchor="end")
        y += 30
        for name, is_frozen, lines in processes:
            colour = RED if is_frozen else DAEMON_COLOURS.get(kind_of(name), GREY)
            picture.box(x + 8, y, _WIDTH - 16, 24 + _LINE * len(lines), colour)
            picture.text(x + 16, y + 16, name + " (frozen)" * is_frozen, 40, font_weight=600)
            for number, (depth, text) in enumerate(lines, 1):
                picture.text(x + 16 + 10 * depth, y + 16 + _LINE * number, text, 46 - 2 * depth)
            y += 30 + _LINE * len(lines)
    return str(picture)


def _remark(host: Mapping[str, Any]) -> tuple[str, str]:
    if not host["on"]:
        return "off", RED
    if host["cannot_reach"]:
        return f"cannot reach {', '.join(host['cannot_reach'])}", RED
    return f"running {', '.join(host['jobs'])}" if host["jobs"] else "", AMBER


def _state_lines(state: Mapping[str, Any], depth: int = 0) -> Iterator[tuple[int, str]]:
    """Plain values share a line while they fit."""
    line = ""
    for name, value in state.items():
        if name == "frozen" or value is None:
            continue
        if isinstance(value, list):
            value = dict(enumerate(value, 1)) if value and isinstance(value[0], dict) else value
        if value and isinstance(value, dict):
            yield from [(depth, line)] if line else []
            yield depth, f"{name}:"
            yield from _state_lines(value, depth + 1)
            line = ""
            continue
        words = f"{name} {', '.join(value) or 'none' if isinstance(value, list | dict) else value}"
        if line and len(line) + len(words) > 42 - 2 * depth:
            yield depth, line
            line = ""
        line += f" · {words}" if line else words
    yield from [(depth, line)] if line else []


def _cut(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    return lines if len(lines) <= MAX_STATE_LINES else [*lines[: MAX_STATE_LINES - 1], (0, "…")]
