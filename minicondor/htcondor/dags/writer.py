"""A DAG's files: the DAG file, a submit file for each layer, and DAGMan's configuration."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from minicondor.htcondor.dags.edges import End, JoinFactory, JoinNode
from minicondor.htcondor.dags.exceptions import DAGsException
from minicondor.htcondor.dags.graph import DAG, BaseNode, FinalNode, NodeLayer, SubDAG
from minicondor.htcondor.dags.node_names import NodeNameFormatter, SimpleFormatter
from minicondor.htcondor.submit import Submit

DEFAULT_DAG_FILE_NAME = "dagfile.dag"
CONFIG_FILE_NAME = "dagman.config"
_JOIN = "__JOIN__"


def write_dag(
    dag: DAG,
    dag_dir: str | os.PathLike[str],
    dag_file_name: str | None = DEFAULT_DAG_FILE_NAME,
    node_name_formatter: NodeNameFormatter | None = None,
) -> Path:
    """Returns the DAG file. Nothing is written if the DAG is refused."""
    folder, name = Path(dag_dir).absolute(), dag_file_name or DEFAULT_DAG_FILE_NAME
    writer = _Writer(dag, folder, node_name_formatter or SimpleFormatter())
    text = "".join(writer.lines())
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in (writer.files | {name: text}).items():
        (folder / file).write_text(content, "utf-8", "surrogateescape")
    return folder / name


class _Writer:
    def __init__(self, dag: DAG, folder: Path, formatter: NodeNameFormatter) -> None:
        self._dag, self._folder, self._formatter = dag, folder, formatter
        self.files: dict[str, str] = {}
        """What the lines refer to, by name."""

    def lines(self) -> Iterator[str]:
        yield from self._dag_lines()
        for node in self._dag.nodes:
            if not len(node):  # its children would not wait for its parents
                raise DAGsException(f"{node} has no jobs; give it vars, or leave it out")
            for index in range(len(node)):
                yield from self._node_lines(node, index, self._formatter.generate(node.name, index))
        if final := self._dag.final_node:
            yield from self._node_lines(final, 0, final.name)
        joins, links = JoinFactory(), []
        for (parent, child), edge in self._dag.edges.items():
            for above, below in edge.get_edges(parent, child, joins):
                names = *self._names(parent, above), "CHILD", *self._names(child, below)
                links.append(_line("PARENT", *names))
        for join in joins.joins:
            self.files[f"{_JOIN}.sub"] = ""
            yield _line("JOB", self._formatter.generate(_JOIN, join.id), f"{_JOIN}.sub", "NOOP")
        yield from links

    def _names(self, node: BaseNode, end: End) -> list[str]:
        if isinstance(end, JoinNode):
            return [self._formatter.generate(_JOIN, end.id)]
        return [self._formatter.generate(node.name, index) for index in end]

    def _dag_lines(self) -> Iterator[str]:
        dag = self._dag
        if dag.dagman_config:
            knobs = (_line(name, "=", value) for name, value in dag.dagman_config.items())
            self.files[CONFIG_FILE_NAME] = "".join(knobs)
            yield _line("CONFIG", CONFIG_FILE_NAME)
        if dag.jobstate_log:
            yield _line("JOBSTATE_LOG", Path(dag.jobstate_log))
        if status := dag.node_status_file:
            always = "ALWAYS-UPDATE" if status.always_update else None
            yield _line("NODE_STATUS_FILE", Path(status.path), status.update_time, always)
        if dot := dag.dot_config:
            update = "UPDATE" if dot.update else "DONT-UPDATE"
            overwrite = "OVERWRITE" if dot.overwrite else "DONT-OVERWRITE"
            include = _option("INCLUDE", dot.include_file and Path(dot.include_file))
            yield _line("DOT", Path(dot.path), update, overwrite, include)
        for name, value in dag.dagman_job_attrs.items():
            yield _line("SET_JOB_ATTR", name, "=", value)
        for category, limit in dag.max_jobs_per_category.items():
            yield _line("MAXJOBS", category, limit)

    def _node_lines(self, node: BaseNode, index: int, name: str) -> Iterator[str]:
        noop = "NOOP" if _applies(node.noop, index) else None
        done = "DONE" if _applies(node.done, index) else None
        rest = _option("DIR", node.dir), noop, done
        if isinstance(node, SubDAG):
            yield _line("SUBDAG EXTERNAL", name, Path(node.dag_file), *rest)
        elif isinstance(node, FinalNode):
            yield _line("FINAL", name, self._submit_file(node), *rest)
        elif isinstance(node, NodeLayer):
            yield _line("JOB", name, self._submit_file(node), *rest)
            if values := node.vars[index]:
                yield _line("VARS", name, *(f"{k}={_quoted(v)}" for k, v in values.items()))
        if node.retries is not None:
            yield _line("RETRY", name, node.retries, _option("UNLESS-EXIT", node.retry_unless_exit))
        for when, script in ("PRE", node.pre), ("POST", node.post):
            if script:
                defer = ("DEFER", script.retry_status, script.retry_delay) if script.retry else ()
                command = script.executable, *(script.arguments or ())
                yield _line("SCRIPT", *defer, when, name, *command)
        if node.pre_skip_exit_code is not None:
            yield _line("PRE_SKIP", name, node.pre_skip_exit_code)
        if node.priority:
            yield _line("PRIORITY", name, node.priority)
        if node.category:
            yield _line("CATEGORY", name, node.category)
        if abort := node.abort:
            returned = _option("RETURN", abort.dag_return_value)
            yield _line("ABORT-DAG-ON", name, abort.node_exit_value, returned)

    def _submit_file(self, node: NodeLayer | FinalNode) -> Path:
        if isinstance(node.submit_description, Path):
            return node.submit_description.absolute()
        if not isinstance(node.submit_description, Submit):
            raise DAGsException(f"the submit_description of {node} must be a Submit or a Path")
        if (name := f"{node.name}.sub") not in self.files:
            self.files[name] = str(node.submit_description)
        return self._folder / name if node.dir else Path(name)  # DAGMan would look in DIR


def _line(*words: object) -> str:
    line = " ".join(_word(word) for word in words if word is not None)
    if "\n" in line or "\r" in line:
        raise DAGsException(f"a value in a DAG cannot have a line break: {line!r}")
    return f"{line}\n"


def _word(value: object) -> str:
    has_blank = isinstance(value, Path) and len(str(value).split()) > 1
    return f'"{value}"' if has_blank else str(value)


def _option(keyword: str, value: object) -> str | None:
    return None if value is None else f"{keyword} {_word(value)}"


def _applies(choice: bool | Mapping[int, bool], index: int) -> bool:
    return choice.get(index, False) if isinstance(choice, Mapping) else choice


def _quoted(value: object) -> str:
    return '"{}"'.format(str(value).replace("\\", "\\\\").replace('"', '\\"'))
