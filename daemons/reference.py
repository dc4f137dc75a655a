"""The pages that are generated from the code's own tables.

python -m minicondor.daemons.reference docs
"""

import ast
import importlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import minicondor.wire
from minicondor.model.jobs import JobStatus
from minicondor.wire import frames
from minicondor.wire.message import Message, Request, reply_type

from .schedd.state import transitions
from .startd.state import transitions as slot_transitions

State = TypeVar("State", bound=Enum)
_GENERATED = "Generated from the code: `python -m minicondor.daemons.reference docs`"
_FIRST = ["frames", "handshake", "message", "queue", "collector", "negotiation", "claims", "runs"]


def pages() -> dict[str, str]:
    made = {"protocol.md": _protocol(), "states.md": _states()}
    return {name: "\n\n".join(parts) + "\n" for name, parts in made.items()}


def _protocol() -> Iterator[str]:
    yield from ("# The protocol", _GENERATED)
    yield (
        "Every message that daemons and tools exchange. [`minicondor trace`](trace.md) shows them "
        "at work. A message travels as its type's name, a blank, and its fields as JSON; a field "
        "that has its default is left out. The level is what a request's sender must hold."
    )
    found = {module.name for module in pkgutil.iter_modules(minicondor.wire.__path__)}
    for name in [*_FIRST, *sorted(found - set(_FIRST))]:
        module = importlib.import_module(f"minicondor.wire.{name}")
        if (messages := list(_messages(module))) or module is frames:
            yield f"## {name.capitalize()}"
            yield f"{inspect.getdoc(module)} ([{name}.py](../minicondor/wire/{name}.py))"
            for kind, definition in messages:
                yield from _message(kind, definition)


def _messages(module: ModuleType) -> Iterator[tuple[type[Message], ast.ClassDef]]:
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.ClassDef):
            kind = getattr(module, node.name)
            if issubclass(kind, Message) and kind not in (Message, Request):
                yield kind, node


def _message(kind: type[Message], definition: ast.ClassDef) -> Iterator[str]:
    yield f"### {kind.__name__}"
    if issubclass(kind, Request):
        reply = reply_type(kind).__name__
        yield f"A request at the level `{kind.level}`, answered by [{reply}](#{reply.lower()})."
    if text := ast.get_docstring(definition):
        yield text
    rows = []
    for node, following in zip(definition.body, [*definition.body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) in kind.__struct_fields__:
            row = f"- `{ast.unparse(node)}`"
            match following:
                case ast.Expr(ast.Constant(str(remark))):
                    row += f": {' '.join(remark.split())}"
            rows.append(re.sub(r"(?:msgspec\.)?field\(default_factory=(\w+)\)", r"\1()", row))
    if rows:
        yield "\n".join(rows)


def _states() -> Iterator[str]:
    yield from ("# States", _GENERATED)
    yield "## A job"
    yield from _job_states()
    yield "## A slot"
    yield "The startd runs on the table below, which is in\n" + (
        "[transitions.py](../daemons/startd/state/transitions.py)."
    )
    yield (inspect.getdoc(slot_transitions) or "").partition("\n\n")[2]
    arrows: dict[tuple[Enum, Enum], str] = {}
    rows = ["| Trigger | From | To | Cause |", "| --- | --- | --- | --- |"]
    for trigger, sources, target, _ in slot_transitions.SLOT_TABLE:
        froms = ", ".join(map(str, sources))
        rows.append(f"| {trigger.name} | {froms} | {target} | {trigger.value} |")
        for arrow in [(source, target) for source in sources]:
            arrows[arrow] = ", ".join(filter(None, (arrows.get(arrow), trigger.name)))
    yield from (_diagram(arrows), "\n".join(rows))


def _job_states() -> Iterator[str]:
    theory = (inspect.getdoc(transitions) or "").partition("\n\n")[2]
    yield "A job starts idle or held. The schedd runs on the table below, which is in\n" + (
        "[transitions.py](../daemons/schedd/state/transitions.py)."
    )
    yield theory
    arrows: dict[tuple[JobStatus, JobStatus], str] = {}
    rows = ["| Event | From | To | Cause |", "| --- | --- | --- | --- |"]
    for event, sources, target, _ in transitions.JOB_TABLE:
        to = target.name.title() if isinstance(target, JobStatus) else target.value
        froms = ", ".join(source.name.title() for source in sources)
        rows.append(f"| {event.__name__} | {froms} | {to} | {inspect.getdoc(event)} |")
        for arrow in [(source, target) for source in sources if isinstance(target, JobStatus)]:
            arrows[arrow] = ", ".join(filter(None, (arrows.get(arrow), event.__name__)))
    yield from (_diagram(arrows), "\n".join(rows))
    yield "## A claim, at the schedd"
    rows = ["| Event | Cause |", "| --- | --- |"]
    rows += (f"| {kind.__name__} | {inspect.getdoc(kind)} |" for kind in transitions.CLAIM_TABLE)
    yield "\n".join(rows)


def _diagram(table: Mapping[tuple[State, State], str]) -> str:
    lines = ["stateDiagram-v2"]
    for state in dict.fromkeys(state for pair in table for state in pair):
        label = f"{state.name.title()} ({state.value})" if isinstance(state, int) else str(state)
        lines.append(f'state "{label}" as {state.name}')
    lines += (f"{old.name} --> {new.name}: {why}" for (old, new), why in table.items())
    return "```mermaid\n" + "\n    ".join(lines) + "\n```"


if __name__ == "__main__":
    for page, content in pages().items():
        (Path(sys.argv[1]) / page).write_text(content)
