"""From DAG files to one graph.

A file and all that it includes make a scope, with its own names; a splice is a scope within it.
Lines that declare a name are read first, so the others may stand in any order.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from minicondor.dag.commands import DAG_COMMANDS, NODE_COMMANDS, UNSUPPORTED, USAGE, spelled
from minicondor.dag.files import save_file_path
from minicondor.dag.graph import Dag, Inline, Link, Node
from minicondor.dag.line import Line
from minicondor.dag.options import Options
from minicondor.macros.source import (
    Lines,
    SourceError,
    SourceLocation,
    Warn,
    not_portable,
    read_file,
    without_comment,
)
from minicondor.words import did_you_mean

MAX_NESTING = 50
MAX_FILES = 100_000
_RESERVED = ("PARENT", "CHILD", "ALL_NODES")
_FREE_TEXT = ("SCRIPT", "ENV")


def _raise(error: SourceError) -> None:
    raise error


def read_dag(
    options: Options,
    warn: Warn = lambda warning: None,
    folder: str = ".",
    on_error: Callable[[SourceError], None] = _raise,
) -> Dag:
    """Read and check `options.dag`, as if submitted from `folder`. A mistake is a SourceError.

    If `on_error` takes it and returns, reading goes on with the next line.
    """
    parser = _Parser(Path(folder), warn, on_error)
    for number, file in enumerate(options.dag):
        prefix = f"{number}." if len(options.dag) > 1 else ""
        top = os.path.dirname(file) if options.usedagdir else ""
        scope = _Scope(prefix, top, top)
        with parser.checking():
            parser.read(scope, file, None)
        parser.find_descriptions(scope, {})
    dag = parser.dag
    with parser.checking():
        dag.in_order()
    for node in dag.nodes.values():
        if node.host_of and not (node.is_final or dag.precedes(node.host_of[0], node)):
            other, place = node.host_of
            problem = f"{other} must run before {node.name}; add `PARENT {other} CHILD {node.name}`"
            on_error(SourceError(problem, place))
    return dag


@dataclass
class _Scope:
    prefix: str
    folder: str
    top_folder: str
    """The folder of the outermost DAG."""
    is_splice: bool = False
    nodes: dict[str, Node] = field(default_factory=dict)
    splices: dict[str, "_Scope"] = field(default_factory=dict)
    places: dict[str, SourceLocation] = field(default_factory=dict)
    descriptions: dict[str, Inline] = field(default_factory=dict)
    postponed: list[tuple[str, Line]] = field(default_factory=list)
    # What a link to the whole scope joins:
    first: list[str] = field(default_factory=list)
    last: list[str] = field(default_factory=list)


class _Parser:
    def __init__(self, folder: Path, warn: Warn, on_error: Callable[[SourceError], None]) -> None:
        self._on_error = on_error
        self.dag = Dag()
        self._folder = folder
        self._warn = warn
        self._open: list[str] = []
        self._files = 0

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        try:
            yield
        except SourceError as error:
            self._on_error(error)

    def find_descriptions(self, scope: _Scope, outer: dict[str, Inline]) -> dict[str, Inline]:
        """Give nodes the descriptions that they name. As in HTCondor, the outermost one wins."""
        for name in scope.descriptions.keys() & outer.keys():
            self._note_unused(name, scope.descriptions[name], outer[name])
        known = scope.descriptions | outer
        inner: dict[str, Inline] = {}
        for splice in scope.splices.values():
            inner = self.find_descriptions(splice, known) | inner
        known = inner | known
        for node in scope.nodes.values():
            node.inline = node.inline or (None if node.is_subdag else known.get(node.file))
        return known

    def _note_unused(self, name: str, unused: Inline, used: Inline) -> None:
        if unused.text != used.text:
            self._warn(f"{unused.start}: not used, because {used.start} is also named {name}")

    def read(self, scope: _Scope, file: str, named_at: SourceLocation | None) -> None:
        self._declarations(scope, file, named_at)
        for keyword, line in scope.postponed:
            try:  # cheaper than `checking`, and a DAG may have a million lines
                self._apply(scope, keyword, line)
                line.end()
            except SourceError as error:
                self._on_error(error)
        scope.postponed.clear()
        nodes, own = self.dag.nodes, [n.name for n in scope.nodes.values() if not n.is_special]
        first = [*own, *(name for splice in scope.splices.values() for name in splice.first)]
        last = [*own, *(name for splice in scope.splices.values() for name in splice.last)]
        scope.first = [name for name in first if not nodes[name].above]
        scope.last = [name for name in last if not nodes[name].below]

    def _declarations(self, scope: _Scope, file: str, named_at: SourceLocation | None) -> None:
        lines = Lines(self._enter(file, named_at), SourceLocation(file, 1))
        for place in lines:
            try:
                if place.text:
                    self._declaration(scope, place, lines)
            except SourceError as error:
                self._on_error(error)
        self._open.pop()

    def _declaration(self, scope: _Scope, place: SourceLocation, lines: Lines) -> None:
        keyword, line = self._command(place)
        match keyword:
            case "JOB" | "NODE" | "FINAL" | "SERVICE" | "PROVISIONER" | "SUBDAG":
                self._node(scope, keyword, line, lines)
            case "SPLICE":
                self._splice(scope, line)
            case "INCLUDE":
                included = os.path.join(scope.folder, line.word("a file"))
                self._declarations(scope, included, line.here)
            case "SUBMIT-DESCRIPTION":
                name = line.word("a name")
                if not (inline := _inline(line.word("{"), line, lines)[0]):
                    raise line.misuse("expected {")
                self._note_unused(name, inline, scope.descriptions.setdefault(name, inline))
                self.dag.descriptions.append(inline)
            case _:
                scope.postponed.append((keyword, line))
                return
        line.end()

    def _enter(self, file: str, named_at: SourceLocation | None) -> str:
        self._files += 1
        try:
            text = read_file(file, self._folder, self._warn)
        except SourceError as error:
            raise SourceError(error.problem, named_at) from None
        real = os.path.realpath(self._folder / file)
        if real in self._open:
            raise SourceError(f"{file} would contain itself; remove this line", named_at)
        if len(self._open) >= MAX_NESTING or self._files > MAX_FILES:
            limits = f"{MAX_NESTING} deep and {MAX_FILES:,} in all"
            raise SourceError(f"splices and includes may go {limits}; use SUBDAG", named_at)
        self._open.append(real)
        return text

    def _command(self, place: SourceLocation) -> tuple[str, Line]:
        keyword = place.text.split(None, 1)[0].upper().replace("_", "-")
        if keyword == "REJECT":
            raise SourceError("this DAG is marked as not to be run", place)
        if keyword in UNSUPPORTED:
            problem = f"minicondor does not support {spelled(keyword)}"
            raise SourceError(f"{problem}; link the nodes by name, as SPLICE+NODE", place)
        if keyword not in USAGE:
            hint = did_you_mean(keyword, [spelled(each) for each in USAGE], cutoff=0.7)
            if not hint and "=" in place.text:
                hint = "; if this is a submit file, use mc_submit"
            raise SourceError(f"this is not a DAG command{hint}", place)
        if keyword not in _FREE_TEXT:
            place = place._replace(text=without_comment(place.text, place, self._warn))
        line = Line(place)
        line.usage = USAGE[keyword].replace(keyword, spelled(keyword))
        line.word("a command")
        return keyword, line

    def _declare(self, scope: _Scope, line: Line) -> str:
        name = line.word("a name")
        if name.upper() in _RESERVED or len(name.split()) != 1:
            raise line.error(f"{name!r} cannot be a name; choose another")
        twin = self.dag.nodes.get(scope.prefix + name)
        if earlier := twin.place if twin else scope.places.get(name):
            raise line.error(f"the name {name} is taken, by {earlier}; choose another")
        scope.places[name] = line.place
        return name

    def _node(self, scope: _Scope, keyword: str, line: Line, lines: Lines) -> None:
        if keyword == "SUBDAG":
            line.choice("EXTERNAL")
        name = self._declare(scope, line)
        node = Node(scope.prefix + name, line.word("a file"), line.here, scope.folder)
        node.is_subdag, node.is_final = keyword == "SUBDAG", keyword == "FINAL"
        node.is_service, node.is_provisioner = keyword == "SERVICE", keyword == "PROVISIONER"
        node.inline, closing = (None, None) if node.is_subdag else _inline(node.file, line, lines)
        allowed = [word for word in ("DIR", "NOOP", "DONE") if f"[{word}" in USAGE[keyword]]
        for words in filter(None, (line, closing)):
            while words.peek():
                match words.choice(*allowed):
                    case "DIR":
                        node.folder = os.path.join(scope.folder, words.word("a folder"))
                    case "NOOP":
                        node.noop = True
                    case "DONE":
                        node.done = True
        if node.is_final or node.is_provisioner:
            if scope.is_splice:
                raise SourceError(f"a splice cannot have a {keyword} node; use SUBDAG", line.place)
            if other := self.dag.final if node.is_final else self.dag.provisioner:
                raise SourceError(f"{other.place} has the one {keyword} node", line.place)
            if node.is_final:
                self.dag.final = node
            else:
                self.dag.provisioner = node
        scope.nodes[name] = self.dag.nodes[node.name] = node

    def _splice(self, scope: _Scope, line: Line) -> None:
        name, file, named_at = self._declare(scope, line), line.word("a file"), line.here
        folder = scope.folder
        if line.takes("DIR"):
            folder = os.path.join(folder, line.word("a folder"))
        splice = scope.splices[name] = _Scope(
            f"{scope.prefix}{name}+", folder, scope.top_folder, is_splice=True
        )
        self.dag.splices += 1
        self.read(splice, os.path.join(folder, file), named_at)

    def _apply(self, scope: _Scope, keyword: str, line: Line) -> None:
        def targets() -> list[Node]:
            return self._targets(scope, line.word("a node"), line)

        if keyword in NODE_COMMANDS:
            NODE_COMMANDS[keyword](line, targets)
        elif keyword in DAG_COMMANDS and scope.is_splice:
            self._warn(f"{line.place}: {spelled(keyword)} has no effect in a splice")
            line.rest()
        elif keyword in DAG_COMMANDS:
            DAG_COMMANDS[keyword](line, self.dag, scope.folder)
        elif keyword in ("PARENT", "WEAK"):
            if keyword == "WEAK":
                line.choice("PARENT")
            self._link(scope, line, weak=keyword == "WEAK")
        elif keyword == "SAVE-POINT-FILE":
            node = self._find(scope, line.word("a node"), line)
            default = f"{node.name}-{os.path.basename(line.place.source)}.save"
            name = line.word("a file") if line.peek() else default.replace("/", "_")
            node.save_file = save_file_path(name, scope.top_folder)
        elif keyword == "CATEGORY":
            self._category(scope, line)
        elif keyword == "MAXJOBS":
            self._limit(scope, line.word("a category"), line)
        else:
            self._same_host(scope, targets(), line)

    def _targets(self, scope: _Scope, name: str, line: Line) -> list[Node]:
        if name.upper() == "ALL_NODES":
            return [node for node in scope.nodes.values() if not (node.is_final or node.is_service)]
        return [self._find(scope, name, line)]

    def _find(self, scope: _Scope, name: str, line: Line) -> Node:
        if node := self.dag.nodes.get(scope.prefix + name):
            return node
        if name in scope.splices:
            raise line.error(f"{name} is a splice; name one of its nodes, as {name}+NODE")
        hint = did_you_mean(name, list(scope.places), cutoff=0.7) or "; declare it with JOB"
        raise line.error(f"there is no node named {name}{hint}")

    def _link(self, scope: _Scope, line: Line, *, weak: bool) -> None:
        parents: dict[str, None] = {}
        children: dict[str, None] = {}
        side = parents
        for name in line.words():
            if name.upper() == "CHILD" and side is parents:
                side = children
            elif splice := scope.splices.get(name):
                if not splice.first:
                    raise line.error(f"the splice {name} has no nodes to link")
                side.update(dict.fromkeys(splice.last if side is parents else splice.first))
            elif (node := self._find(scope, name, line)).is_final:
                raise line.error("the FINAL node runs last of all; take it off this line")
            elif node.is_special:
                raise line.error(f"{name} starts before the other nodes; take it off this line")
            else:
                side[node.name] = None
        if not (parents and children):
            raise line.misuse(f"no {'child' if parents else 'parent'} is named")
        self.dag.link(Link(tuple(parents), tuple(children), line.place, weak))

    def _category(self, scope: _Scope, line: Line) -> None:
        name = line.word("a node")
        is_node = name.upper() == "ALL_NODES" or scope.prefix + name in self.dag.nodes
        if not is_node and line.peek().isdecimal():  # as htcondor2.dags writes a limit
            self._warn(not_portable(line.place, f"{name} is no node, so this is read as MAXJOBS"))
            self._limit(scope, name, line)
            return
        nodes = self._targets(scope, name, line)
        category = _category_name(scope, line.word("a category"))
        for node in nodes:
            node.category = category

    def _limit(self, scope: _Scope, category: str, line: Line) -> None:
        self.dag.limits[_category_name(scope, category)] = line.integer("the number", least=0)

    def _same_host(self, scope: _Scope, nodes: list[Node], line: Line) -> None:
        other = self._find(scope, line.word("an earlier node"), line)
        for node in (other, *nodes):
            if node.is_subdag or node.noop:
                raise line.error(f"{node.name} has no job of its own, so it has no host")
        for node in nodes:
            if node is not other:
                node.host_of = other.name, line.here


def _category_name(scope: _Scope, written: str) -> str:
    """One that begins with + is shared by all splices."""
    return written if written.startswith("+") else scope.prefix + written


def _inline(opening: str, line: Line, lines: Lines) -> tuple[Inline | None, Line | None]:
    """The description that `{` or `@=tag` opens, and whatever follows its end."""
    if opening != "{" and not opening.startswith("@="):
        return None, None
    end = "}" if opening == "{" else f"@{opening[2:]}"
    start = line.place.line + 1
    taken: list[str] = []
    for place in lines:
        if place.text.split(None, 1)[:1] == [end]:
            closing = Line(place)
            closing.usage = line.usage
            closing.word(end)
            return Inline("\n".join(taken), SourceLocation(place.source, start)), closing
        taken += [""] * (place.line - start - len(taken))  # so that its errors name the right line
        taken.append(place.text)
    raise line.error(f"no line `{end}` ends this description")
