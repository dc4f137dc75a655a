"""A submit description: its commands and macros, and its queue statements."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import NamedTuple

from minicondor.config import Config
from minicondor.macros.reader import Directive, Reader
from minicondor.macros.source import (
    COMMENT_IS_KEPT,
    SourceError,
    SourceLocation,
    Warn,
    assignment,
    escape_macros,
    has_comment,
    not_portable,
    read_file,
    without_comment,
)
from minicondor.macros.table import Definition, Macros
from minicondor.model.cluster import Cluster
from minicondor.model.parallel import NODE_PLACEHOLDER
from minicondor.submit.cluster_builder import COUNTERS, ClusterBuilder, macro_key
from minicondor.submit.commands import MISSPELLINGS, REFUSED, SPELLINGS, UNSUPPORTED
from minicondor.submit.job import Job
from minicondor.submit.macro_lint import undefined_macros, unused_macros
from minicondor.submit.parallel import is_parallel
from minicondor.submit.program import DOUBLE_QUOTED
from minicondor.submit.queue import Queue, QueueStatement

_GIVEN = SourceLocation("the submit description")
_BUILT_IN = SourceLocation("<Built in>")
_CONFIGURED_MACROS = ("arch", "opsys", "opsysver", "opsysmajorver", "opsysandver", "spool")
_CLUSTER_MACROS = ("cluster", "clusterid")


class _Batch(NamedTuple):
    """A queue statement, and the definitions that stood when it was reached."""

    definitions: dict[str, Definition]
    statement: QueueStatement | Queue


def _no_standard_input() -> str:
    raise SourceError("there is no standard input to read the items from; name a file")


class Description(MutableMapping[str, str]):
    """As a mapping it holds the commands and macros, unexpanded, with `+Name` as `MY.Name`.

    Relative names are found from `folder`, by default the current one. `macros` are defined before
    anything is read, and are not part of the mapping. `warn` gets each warning once. `method`
    is a `SubmitMethod`.
    """

    def __init__(
        self,
        config: Config,
        *,
        folder: str | os.PathLike[str] = ".",
        environ: Mapping[str, str] = os.environ,
        warn: Warn = lambda warning: None,
        macros: Mapping[str, str] | None = None,
        standard_input: Callable[[], str] = _no_standard_input,
        method: int | None = None,
    ) -> None:
        self._origin: dict[str, int | str] = (
            {} if method is None else {"JobSubmitMethod": int(method)}
        )
        self._config = config
        self._sink = warn
        self._warned: set[str] = set()
        self._standard_input = standard_input
        self._macros = Macros(
            folder=Path(os.path.abspath(folder)),
            environ=environ,
            fallback=self._built_in,
            folder_macros=("initialdir", "initial_dir"),
        )
        self._reader = Reader(self._macros, ("queue", "use"), self._warn)
        self._batches: list[_Batch] = []
        self._source = _GIVEN
        self._given = _moment() | {"jobid": "$(ClusterId).$(ProcId)"}
        self._given |= {name.lower(): value for name, value in (macros or {}).items()}

    def __getitem__(self, name: str) -> str:
        return self._macros.definitions[macro_key(name)].value

    def __setitem__(self, name: str, value: str) -> None:
        self._define(Definition(name, value.strip(), _GIVEN))

    def __delitem__(self, name: str) -> None:
        del self._macros.definitions[macro_key(name)]

    def __iter__(self) -> Iterator[str]:
        return iter([definition.name for definition in self._macros.definitions.values()])

    def __len__(self) -> int:
        return len(self._macros.definitions)

    def __str__(self) -> str:
        lines = [assignment(name, value) for name, value in self.items()]
        return "\n".join([*lines, *map(str, self.statements or [QueueStatement()]), ""])

    def expand(self, text: str) -> str:
        """`text` with its macros expanded, as far as they are known before any job is."""
        return self._macros.expand(text)

    @property
    def statements(self) -> list[QueueStatement]:
        return [each for _, each in self._batches if isinstance(each, QueueStatement)]

    def read_file(self, name: str, *, append: Sequence[str] = ()) -> None:
        text = read_file(name, self._macros.folder, self._warn)
        self._given["submit_file"] = escape_macros(name)
        self._origin["JobSubmitFile"] = name
        self.read(text, name, append=append)

    def read(
        self, text: str, source: str = "<text>", *, line: int = 1, append: Sequence[str] = ()
    ) -> None:
        """Take in statements. Those in `append` come just before each `queue`, or else last.

        `source` and `line` say where the text begins; line 0 is for text that is in no file.
        """
        self._source = SourceLocation(source)
        self._read(text, SourceLocation(source, line), append)
        self._append(append)

    def _read(self, text: str, start: SourceLocation, append: Sequence[str]) -> None:
        for statement in self._reader.statements(text, start):
            if isinstance(statement, Definition):
                self._define(statement)
            elif statement.keyword == "use":
                self._use(statement, append)
            else:
                self._queue(statement, append)

    def _use(self, directive: Directive, append: Sequence[str]) -> None:
        from minicondor.submit.templates import expand_templates

        try:
            for knob, text in expand_templates(directive.rest, self._config):
                self._read(text, SourceLocation(f"{directive.place}: {knob}", 1), append)
        except SourceError as error:
            error.place = error.place or directive.place
            raise

    def resolve(self, statement: QueueStatement) -> Queue:
        """The items of a queue statement, under the present definitions."""
        return statement.resolve(self._macros, self._warn, self._standard_input)

    def clusters(self, new_cluster: Callable[[], int], queue: Queue | None = None) -> list[Cluster]:
        """The jobs of the queue statements; or, given `queue`, its jobs as things stand now."""
        present = self._macros.definitions
        batches = self._batches if queue is None else [_Batch(present, queue)]
        if not batches:
            raise SourceError("there is no `queue` statement; end the file with one", self._source)
        try:
            resolved = [(batch.definitions, self._items(batch)) for batch in batches]
            self._check_size([queue for _, queue in resolved])
            clusters = self._expand(resolved, new_cluster)
        finally:
            self._macros.definitions, self._macros.variables = present, {}
            for name in _CLUSTER_MACROS:
                self._given.pop(name, None)
        if clusters:
            self._lint(resolved, present)
        return clusters

    def _define(self, definition: Definition) -> None:
        name, value, place = definition
        key = macro_key(name)
        if "#" in value:
            value = self._without_comment(key, value, place)
        if key in MISSPELLINGS:
            self._warn(not_portable(place, f"did you mean {MISSPELLINGS[key]}? It is read as that"))
        self._macros.define(f"MY.{name[1:]}" if name.startswith("+") else name, value, place)

    def _without_comment(self, key: str, value: str, place: SourceLocation) -> str:
        command = SPELLINGS.get(key)
        if command and command.free_text:
            quoted = DOUBLE_QUOTED.match(value)
            if quoted and value[quoted.end() :].lstrip().startswith("#"):
                return quoted[0] + without_comment(value[quoted.end() :], place, self._warn)
        elif command or key.startswith(("my.", "request_")) or key in UNSUPPORTED:
            return value if "\n" in value else without_comment(value, place, self._warn)
        if has_comment(value) and "\n" not in value:
            self._warn(f"{place}: {COMMENT_IS_KEPT}")
        return value

    def _queue(self, directive: Directive, append: Sequence[str]) -> None:
        _, words, place, block = directive
        if not place.source.startswith(self._source.source):
            self._warn(not_portable(place, "`queue` in an included file"))
        standing = self._macros.definitions
        self._macros.definitions = dict(standing)
        try:
            self._append(append)
            statement = QueueStatement(words, block, place.at(words))
            self._batches.append(_Batch(self._macros.definitions, statement))
        finally:
            self._macros.definitions = standing

    def _append(self, lines: Sequence[str]) -> None:
        for line in lines:
            for statement in self._reader.statements(line, SourceLocation("-append")):
                if not isinstance(statement, Definition):
                    raise SourceError(f"`{statement.keyword}` cannot be appended", statement.place)
                self._define(statement)

    def _items(self, batch: _Batch) -> Queue:
        self._macros.definitions = batch.definitions
        queue = batch.statement
        if isinstance(queue, QueueStatement):
            queue = self.resolve(queue)
        for name in (*COUNTERS, *_CLUSTER_MACROS, *queue.variables):
            key = name.lower()
            if (place := self._reader.tested.get(key)) and key not in batch.definitions:
                raise SourceError(
                    f"`if` is decided while the file is read, before {name} has a value; "
                    "to choose for each job, use $CHOICE() or ifThenElse()",
                    place,
                )
        self._refuse_unsupported(batch.definitions)
        return queue

    def _refuse_unsupported(self, definitions: Mapping[str, Definition]) -> None:
        for key in sorted(definitions.keys() & UNSUPPORTED):
            value, (name, _, place) = self._macros.get(key), definitions[key]
            if not value or value.lower() == "false":
                continue
            if key in REFUSED:
                raise SourceError(f"minicondor does not support {key}", place._replace(column=0))
            self._warn(f"{place}: minicondor does not support {name}, so it has no effect")

    def _check_size(self, queues: list[Queue]) -> None:
        total, limit = sum(q.size for q in queues), self._config.integer("MAX_JOBS_PER_SUBMISSION")
        if total > limit:
            raise SourceError(
                f"this makes {total:,} jobs, but MAX_JOBS_PER_SUBMISSION is {limit:,}; "
                "submit them in parts, or raise that knob",
                queues[-1].place,
            )
        for queue in queues:
            if not queue.rows:
                if not total:
                    raise SourceError("there are no items, so no job was submitted", queue.place)
                self._warn(f"{queue.place}: there are no items, so this makes no job")

    def _expand(
        self, batches: list[tuple[dict[str, Definition], Queue]], new_cluster: Callable[[], int]
    ) -> list[Cluster]:
        job = Job(self._macros, self._config, self._warn, self._source)
        builders: list[ClusterBuilder] = []
        program = None
        for definitions, queue in batches:
            if not queue.size:
                continue
            named = definitions.get("executable") or definitions.get("cmd")
            if not builders or program != (named and named.value):
                program = named and named.value
                builders.append(ClusterBuilder(new_cluster(), job))
                builders[-1].cluster.ad.update(self._origin)
                self._given |= dict.fromkeys(_CLUSTER_MACROS, str(builders[-1].cluster.id))
            try:
                builders[-1].add(definitions, queue)
            except SourceError as error:
                error.place = error.place or queue.place
                raise
        return [builder.cluster for builder in builders]

    def _lint(
        self, batches: list[tuple[dict[str, Definition], Queue]], present: dict[str, Definition]
    ) -> None:
        written = batches[-1][0]
        variables = list({name: None for _, queue in batches for name in queue.variables})
        for warning in unused_macros(written, self._macros):
            self._warn(warning)
        for warning in undefined_macros(written, variables, self._macros, self._config):
            self._warn(warning)
        for key, (name, _, place) in present.items():
            used = written.get(key)
            if place.line and (used is None or (used.place.line and used.place != place)):
                self._warn(f"{place}: {name} comes after the last `queue`, so it has no effect")

    def _built_in(self, key: str) -> Definition | None:
        value = self._config.get(key) if key in _CONFIGURED_MACROS else None
        value = self._given.get(key, value)
        if key == "node" and value is None and is_parallel(self._macros.get("universe")):
            value = NODE_PLACEHOLDER
        return None if value is None else Definition(key, value, _BUILT_IN)

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._sink(warning)


def _moment() -> dict[str, str]:
    year, month, day = time.strftime("%Y %m %d").split()
    return {"year": year, "month": month, "day": day, "submit_time": str(int(time.time()))}
