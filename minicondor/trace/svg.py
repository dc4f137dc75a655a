"""Pictures for a notebook. They hold no script or style sheet, which a notebook would strip."""

from collections.abc import Sequence
from xml.etree import ElementTree

from minicondor.trace.diagram import DiagramStep
from minicondor.trace.summaries import mark_unprintable
from minicondor.wire.trace import What

BLUE, GREEN, AMBER, RED, VIOLET = "#4361ee", "#0c8f63", "#c27706", "#d63651", "#8b4fe0"
INK, GREY, LINE = "#171c2e", "#616a85", "#dfe3ee"
DAEMON_COLOURS = {
    **dict.fromkeys(("collector", "negotiator"), VIOLET),
    **dict.fromkeys(("schedd", "shadow"), BLUE),
    **dict.fromkeys(("startd", "starter"), GREEN),
}
MAX_ROWS = 300
_STEP_COLOURS = {What.REPLY: GREY, What.STATE: AMBER, What.EVENT: GREEN, What.DEATH: RED}
_STEP_COLOURS |= {What.SPAWN: VIOLET, What.EXIT: VIOLET}
_LEFT, _TOP, _LANE, _ROW, _LETTER = 80, 72, 112, 24, 6.2


class Picture:
    """It has its own white ground, so that it can be read in a dark notebook too."""

    def __init__(self, width: float, height: float) -> None:
        size = {"width": f"{width:g}", "height": f"{height:g}"}
        font = {"font-family": "system-ui, sans-serif", "font-size": "11"}
        box = {"xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {width:g} {height:g}"}
        self._root = ElementTree.Element("svg", size | font | box)
        self.add("rect", width=width, height=height, rx=8, fill="white")

    def add(self, tag: str, **attributes: object) -> ElementTree.Element:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        return ElementTree.SubElement(self._root, tag, named)

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        size = {"x": x, "y": y, "width": width, "height": height, "rx": 6}
        self.add("rect", **size, fill="white")
        self.add("rect", **size, fill=colour, fill_opacity=0.1, stroke=colour, stroke_opacity=0.6)

    def text(self, x: float, y: float, words: str, most: int = 200, **looks: object) -> None:
        words = mark_unprintable(words)
        short = words if len(words) <= most else f"{words[: most - 1]}…"
        self.add("text", x=x, y=y, **{"fill": INK, **looks}).text = short

    def __str__(self) -> str:
        return ElementTree.tostring(self._root, encoding="unicode")


def sequence_svg(
    title: str, lanes: Sequence[str], steps: Sequence[DiagramStep], began: float
) -> str:
    """A step whose sender has no lane is drawn across them all."""
    if (left_out := len(steps) - MAX_ROWS) > 0:
        title += f"; the first {left_out:,} steps are left out"
    steps = steps[-MAX_ROWS:]
    width, height = _LEFT + _LANE * max(5, len(lanes)) + 12, _TOP + _ROW * len(steps) + 8
    picture = Picture(width, height)
    picture.text(12, 22, title, font_size=13, font_weight=600)
    places = {lane: _LEFT + _LANE * (index + 0.5) for index, lane in enumerate(lanes)}
    for lane, x in places.items():
        picture.add("path", d=f"M{x} 60 V{height - 6}", stroke=LINE)
        picture.box(x - 48, 36, 96, 24, DAEMON_COLOURS.get(lane, GREY))
        picture.text(x, 52, lane, 14, text_anchor="middle", font_weight=600)
    for index, step in enumerate(steps):
        y, colour = _TOP + _ROW * index, _STEP_COLOURS.get(step.kind, BLUE)
        picture.text(_LEFT - 8, y + 13, f"{step.time - began:.3f} s", fill=GREY, text_anchor="end")
        x = places.get(step.sender, (_LEFT + width) / 2)
        if step.receiver and (to := places[step.receiver]) != x:
            back, dashes = 7 if to < x else -7, "4 3" if step.kind is What.REPLY else "none"
            picture.add("path", d=f"M{x} {y + 15} H{to}", stroke=colour, stroke_dasharray=dashes)
            picture.add("path", d=f"M{to} {y + 15} l{back} -3.5 v7 z", fill=colour)
            picture.text((x + to) / 2, y + 10, step.words, 36, text_anchor="middle")
        else:
            across = 16 + _LETTER * min(80, len(step.words))
            x = min(max(x, _LEFT + across / 2), width - 6 - across / 2)
            picture.box(x - across / 2, y, across, 18, colour)
            picture.text(x, y + 13, step.words, 80, fill=colour, text_anchor="middle")
    return str(picture)
