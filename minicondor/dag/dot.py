"""A DAG in Graphviz's dot language."""

from collections.abc import Mapping

from minicondor.dag.graph import Dag, Node
from minicondor.dag.journal import State

COLOURS = {
    State.NOT_READY: "white",
    State.READY: "lightyellow",
    State.PRERUN: "lightcyan",
    State.SUBMITTED: "lightskyblue",
    State.POSTRUN: "lightcyan",
    State.DONE: "palegreen",
    State.ERROR: "salmon",
    State.FUTILE: "lightgrey",
}
_MAX_PAIRS = 16


def draw(dag: Dag, states: Mapping[str, State] | None = None, header: str = "") -> str:
    """Many parents of many children meet in a point, which keeps the drawing in proportion."""
    lines = header.splitlines()
    for name, node in dag.nodes.items():
        lines.append(f"{_quoted(name)} [{_look(node, (states or {}).get(name))}];")
    for number, (parents, children, _, weak) in enumerate(dag.links):
        tails, heads = list(map(_quoted, parents)), list(map(_quoted, children))
        if len(tails) * len(heads) > max(_MAX_PAIRS, len(tails) + len(heads)):
            point = f'"link {number}"'  # no node's name has a blank
            lines.append(f"{point} [shape=point];")
            lines += [f"{tail} -> {point} [arrowhead=none];" for tail in tails]
            tails = [point]
        look = " [style=dashed]" * weak
        lines += [f"{tail} -> {head}{look};" for tail in tails for head in heads]
    return "".join(["digraph DAG {\n", *(f"    {line}\n" for line in lines), "}\n"])


def _look(node: Node, state: State | None) -> str:
    shape = "box3d" if node.is_subdag else "doubleoctagon" if node.is_final else "ellipse"
    styles = ["dashed"] * node.noop + ["filled"] * (state is not None)
    look = f'shape={shape}, style="{",".join(styles)}"' if styles else f"shape={shape}"
    return look if state is None else f"{look}, fillcolor={COLOURS[state]}"


def _quoted(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
