"""Four line charts of a comparison, as one SVG picture."""

import html
import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from .figures import cores_in_use, measured_shares, slowdown, wait
from .workload import Start

Points = list[tuple[float, float]]
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("none", "7 3", "2 2", "9 3 2 3")
_WIDTH, _HEIGHT = 380, 220
_LEFT, _TOP, _GAP = 70, 40, 60
_POINTS = 100


class Axis(NamedTuple):
    label: str
    most: float
    is_logarithmic: bool = False
    """From 1. Otherwise it begins at 0."""

    def ticks(self) -> list[float]:
        if self.is_logarithmic:
            return [10.0**n for n in range(max(1, math.ceil(math.log10(max(self.most, 1)))) + 1)]
        most = self.most or 1
        unit = 10 ** math.floor(math.log10(most / 5))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= most)
        return [step * n for n in range(math.ceil(most / step - 1e-9) + 1)]

    def fraction(self, value: float) -> float:
        last = self.ticks()[-1]
        return math.log(max(value, 1)) / math.log(last) if self.is_logarithmic else value / last


def plot(results: Mapping[str, list[Start]], cores: int) -> str:
    end = max(start.time + start.job.runtime for starts in results.values() for start in starts)
    unit, seconds = ("days", 86400) if end > 3 * 86400 else ("hours", 3600)

    def usage(starts: list[Start]) -> Points:
        used = cores_in_use(starts, end, _POINTS)
        return [((n + 0.5) / _POINTS * end / seconds, 100 * u / cores) for n, u in enumerate(used)]

    def users(starts: list[Start]) -> Points:
        percentages = sorted(100 * share.got / share.due for share in measured_shares(starts))
        return list(enumerate(percentages or [100], 1))

    within = Axis("% of jobs within it", 100)
    charts: list[tuple[str, Axis, Axis, Callable[[list[Start]], Points]]] = [
        ("Waits", Axis("wait in seconds", 0, True), within, _distribution(wait)),
        ("Slowdown", Axis("slowdown", 0, True), within, _distribution(slowdown)),
        ("Utilisation", Axis(unit, 0), Axis("% of cores in use", 100), usage),
        (
            "Fairness",
            Axis("users, the worst served first", 0),
            Axis("% of a fair share", 100),
            users,
        ),
    ]
    across, down = _LEFT + _WIDTH + 30, _TOP + _HEIGHT + _GAP
    parts = []
    for number, (title, x, y, points) in enumerate(charts):
        lines = [points(starts) for starts in results.values()]
        x = x._replace(most=max(point[0] for line in lines for point in line))
        y = y._replace(most=y.most or max(point[1] for line in lines for point in line))
        place = f"{_LEFT + number % 2 * across},{_TOP + number // 2 * down}"
        parts += [f'<g transform="translate({place})">', *_chart(title, x, y, lines), "</g>"]
    for number, name in enumerate(results):
        level = 2 * down + 10 + 20 * number
        parts.append(f'<path d="M{_LEFT},{level}h40" {_stroke(number)}/>')
        parts.append(_text(name, _LEFT + 50, level + 4, "start"))
    size = f"{2 * across} {2 * down + 20 + 20 * len(results)}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}" role="img" '
        'font-family="sans-serif" font-size="12">\n'
        "<title>Waits, slowdown, utilisation and fairness under each policy</title>\n"
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _distribution(measure: Callable[[Start], float]) -> Callable[[list[Start]], Points]:
    def points(starts: list[Start]) -> Points:
        values = sorted(map(measure, starts))
        return [(values[max(0, math.ceil(n * len(values) / 100) - 1)], n) for n in range(101)]

    return points


def _chart(title: str, x: Axis, y: Axis, lines: list[Points]) -> Iterator[str]:
    yield f'<text y="-14" font-size="15" font-weight="bold">{title}</text>'
    for tick in x.ticks():
        at = _WIDTH * x.fraction(tick)
        yield f'<path d="M{at:.1f},0v{_HEIGHT}" stroke="#ddd"/>'
        yield _text(_number(tick), at, _HEIGHT + 16, "middle")
    for tick in y.ticks():
        at = _HEIGHT * (1 - y.fraction(tick))
        yield f'<path d="M0,{at:.1f}h{_WIDTH}" stroke="#ddd"/>'
        yield _text(_number(tick), -6, at + 4, "end")
    yield _text(x.label, _WIDTH / 2, _HEIGHT + 34, "middle")
    yield f'<g transform="rotate(-90)">{_text(y.label, -_HEIGHT / 2, -46, "middle")}</g>'
    for number, line in enumerate(lines):
        places = (
            f"{_WIDTH * x.fraction(a):.1f},{_HEIGHT * (1 - y.fraction(b)):.1f}" for a, b in line
        )
        yield f'<path d="M{" ".join(places)}h0.1" stroke-linecap="round" {_stroke(number)}/>'


def _number(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def _stroke(number: int) -> str:
    colour, dashes = _COLOURS[number % len(_COLOURS)], _DASHES[number % len(_DASHES)]
    return f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'


def _text(text: str, x: float, y: float, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{html.escape(text)}</text>'
