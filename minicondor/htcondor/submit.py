"""Submit: a job description as a mapping, and the result of submitting it."""

import functools
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from pathlib import Path
from typing import Any

from minicondor.classad import ClassAd
from minicondor.config import Config, PoolFolder, load_config
from minicondor.config.loader import config_from_text
from minicondor.errors import MinicondorError
from minicondor.macros.source import read_file
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import SubmitMethod
from minicondor.submit import Description, Queue, QueueStatement

Items = Iterable[str] | Iterable[Mapping[str, object]]

_KEYWORD = r"(?i)^\s*queue\b"
_BEFORE_THE_ITEMS = r"(?is)(.*?)(?:(?:^|\s)(?:in|from|matching)\b|$)"


class Submit(MutableMapping[str, str]):
    """Submit commands and macros, from a mapping or from the text of a submit file.

    Names ignore case, `+Name` is `MY.Name`, and values become text.
    """

    def __init__(
        self,
        input: Mapping[str, object] | str | None = None,
        queue: str | None = None,
        **commands: object,
    ) -> None:
        has_templates = isinstance(input, str) and re.search(r"(?im)^\s*use\s+template\b", input)
        config = load_config() if has_templates else _defaults()
        self._commands = Description(config, warn=warnings.warn)
        self._method = int(SubmitMethod.PYTHON)
        self._statement = QueueStatement()
        if isinstance(input, str):
            self._commands.read(input)
            if len(self._commands.statements) > 1:
                raise MinicondorError("a Submit holds one queue statement; make one for each")
            self._statement = next(iter(self._commands.statements), self._statement)
        elif input:
            commands = {**input, **commands}
        for name, value in commands.items():
            self[name] = value
        if queue is not None:
            self.setQArgs(queue)

    def __getitem__(self, name: str) -> str:
        return self._commands[name]

    def __setitem__(self, name: str, value: object) -> None:
        if isinstance(value, bytes):
            value = value.decode(errors="surrogateescape")
        self._commands[name] = "undefined" if value is None else str(value)

    def __delitem__(self, name: str) -> None:
        del self._commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._commands)

    def __len__(self) -> int:
        return len(self._commands)

    def __str__(self) -> str:
        commands = str(self._description(_defaults())).removesuffix("queue\n")
        return f"{commands}{self._statement}\n"

    def __repr__(self) -> str:
        return f"Submit({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self), self.getQArgs())

    @staticmethod
    def from_dag(
        filename: str | os.PathLike[str], options: Mapping[str, object] | None = None
    ) -> "Submit":
        """Check a DAG, and describe the job that runs it. `options` are mc_submit_dag's flags."""
        from minicondor.dag import DagFiles, Options
        from minicondor.dag.submission import prepare

        chosen = Options.of([("dag", os.fspath(filename)), *(options or {}).items()])
        try:
            prepare(chosen, PoolFolder.locate(), warnings.warn, strict=False)
        except OSError as error:
            raise MinicondorError(f"{error.filename}: {error.strerror}") from None
        return Submit(read_file(DagFiles.of(chosen).submit, Path(), warnings.warn))

    def expand(self, attr: str) -> str:
        """A value with its macros expanded, as far as they are known before any job is."""
        return self._description(load_config()).expand(self[attr])

    def getQArgs(self) -> str:
        """What follows `queue`."""
        return str(self._statement).removeprefix("queue").lstrip()

    def setQArgs(self, args: str) -> None:
        self._statement = _statement(args)

    def getSubmitMethod(self) -> int:
        return self._method

    def setSubmitMethod(self, method_value: int = -1, allow_reserved_values: bool = False) -> None:
        """Choose the jobs' `JobSubmitMethod`. With a negative number they have none."""
        if 0 <= method_value < 100 and not allow_reserved_values:
            raise ValueError("submit methods below 100 are reserved; see allow_reserved_values")
        self._method = method_value

    def itemdata(self, qargs: str | None = None) -> Iterator[dict[str, str]]:
        """The items of the queue statement, or of `qargs`, in the form that `submit` takes."""
        statement = self._statement if qargs is None else _statement(qargs)
        queue = self._description(load_config()).resolve(statement)
        return iter(queue.items() if queue.variables else [])

    def _clusters(
        self,
        new_cluster: Callable[[], int],
        pool: PoolFolder,
        count: int,
        itemdata: Items | None,
        qargs: str | None,
    ) -> list[Cluster]:
        """For Schedd.submit. Files are found from the folder that is current now."""
        if count < 0:
            raise MinicondorError(f"cannot submit {count} jobs")
        description = self._description(load_config(pool))
        statement = self._statement if qargs is None else _statement(qargs)
        if itemdata is None:
            queue = description.resolve(statement)
        else:
            queue = _with_items(description, statement, itemdata)
        clusters = description.clusters(new_cluster, queue._replace(repeats=count or queue.repeats))
        if not clusters:
            raise MinicondorError("the queue statement asks for no jobs")
        return clusters

    def _description(self, config: Config) -> Description:
        method = None if self._method < 0 else self._method
        description = Description(config, warn=warnings.warn, method=method)
        description.update(self)
        return description


class SubmitResult:
    """The cluster that a submission made."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def cluster(self) -> int:
        return self._cluster.id

    def clusterad(self) -> ClassAd:
        return self._cluster.ad

    def first_proc(self) -> int:
        return 0

    def num_procs(self) -> int:
        return len(self._cluster.procs)

    def __int__(self) -> int:
        return self.cluster()

    def __str__(self) -> str:
        return f"Submitted {self.num_procs()} jobs into cluster {self.cluster()}"

    def __repr__(self) -> str:
        return f"SubmitResult(cluster={self.cluster()}, first_proc=0, num_procs={self.num_procs()})"


@functools.cache
def _defaults() -> Config:
    return config_from_text("")


def _statement(args: str) -> QueueStatement:
    scratch = Description(_defaults())
    scratch.read(f"queue {re.sub(_KEYWORD, '', args).lstrip()}", "queue", line=0)
    if len(scratch) or len(scratch.statements) != 1:
        raise MinicondorError(f"{args!r} is not the rest of one queue statement")
    return scratch.statements[0]


def _with_items(description: Description, statement: QueueStatement, itemdata: Items) -> Queue:
    """The statement gives the count and, for items that are strings, the variables."""
    items: list[Any] = list(itemdata)
    lines = [item for item in items if isinstance(item, str)]
    if lines and len(lines) < len(items):
        raise MinicondorError("the items must be all strings or all mappings")
    head = re.findall(_BEFORE_THE_ITEMS, statement.words)[0]
    queue = description.resolve(QueueStatement(f"{head} from (", lines))
    return queue if lines else Queue.of(items, queue.repeats)
