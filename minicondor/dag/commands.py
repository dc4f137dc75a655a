"""The commands of a DAG file: how each is written, and the readers of those that need no scope."""

import os
import re
from collections.abc import Callable

from minicondor.dag.graph import Abort, Dag, Node, Report, Script, Tolerance, Variable, When
from minicondor.dag.line import Line
from minicondor.macros.source import CURLY_QUOTES, SourceLocation

USAGE = {
    usage.split()[0]: usage
    for usage in (
        "JOB name submit_file [DIR folder] [NOOP] [DONE]",
        "NODE name submit_file [DIR folder] [NOOP] [DONE]",
        "FINAL name submit_file [DIR folder] [NOOP]",
        "SERVICE name submit_file [DIR folder] [NOOP]",
        "PROVISIONER name submit_file [DIR folder]",
        "SUBDAG EXTERNAL name dag_file [DIR folder] [NOOP] [DONE]",
        "SUBMIT-DESCRIPTION name {",
        "SPLICE name dag_file [DIR folder]",
        "INCLUDE file",
        "PARENT node ... CHILD node ...",
        "WEAK PARENT node ... CHILD node ...",
        'VARS node [PREPEND|APPEND] name="value" ...',
        "SCRIPT [DEFER status seconds] [DEBUG file STDOUT|STDERR|ALL] PRE|POST|HOLD node program",
        "PRE-SKIP node status",
        "RETRY node count [UNLESS-EXIT status]",
        "ABORT-DAG-ON node status [RETURN exit_code]",
        "TOLERANCE node failures[%] [FAIL-FAST|WAIT]",
        "SAVE-POINT-FILE node [file]",
        "PRIORITY node number",
        "CATEGORY node category",
        "MAXJOBS category number",
        "SAME-HOST node earlier_node",
        "DONE node",
        "CONFIG file",
        "DOT file [UPDATE] [DONT-OVERWRITE] [INCLUDE header_file]",
        "NODE-STATUS-FILE file [seconds] [ALWAYS-UPDATE]",
        "JOBSTATE-LOG file",
        "SET-JOB-ATTR name = value",
        "ENV GET name ... | SET name=value;...",
    )
}
"""Keywords may be written with dashes or underscores, in any case."""
UNSUPPORTED = ("CONNECT", "PIN-IN", "PIN-OUT")

VARIABLE_NAME = re.compile(r"\+?[A-Za-z_][\w.]*", re.ASCII)
_VALUE = rf""""((?:[^"\\]|\\.)*+)"|'([^']*)'|([^\s"'{CURLY_QUOTES}]\S*)"""
_VARIABLE = re.compile(rf"\s*({VARIABLE_NAME.pattern})\s*=\s*(?:{_VALUE})")
_FAILURES = re.compile(r"\s*([0-9]{1,9})(%?)(?!\S)")
_ESCAPE = re.compile(r'\\(["\\])')
_ATTRIBUTE = re.compile(r"\s*([A-Za-z_]\w*)\s*=\s*(\S.*)")
_SECONDS_BETWEEN_STATUS_FILES = 60

Targets = Callable[[], list[Node]]
"""Takes the next word of the line, and gives the nodes that it names."""


def spelled(keyword: str) -> str:
    """As HTCondor's manual has it."""
    dashed = keyword in ("ABORT-DAG-ON", "SUBMIT-DESCRIPTION")
    return keyword if dashed else keyword.replace("-", "_")


def _variables(line: Line, targets: Targets) -> None:
    nodes = targets()
    append = True if line.takes("APPEND") else False if line.takes("PREPEND") else None
    while True:
        name, quoted, single, bare = line.match(_VARIABLE, 'name="value"').groups("")
        if name.lower() == "queue":
            raise line.error("a variable cannot be named `queue`")
        name = f"MY.{name[1:]}" if name.startswith("+") else name
        variable = Variable(name, _ESCAPE.sub(r"\1", quoted) + single + bare, append)
        for node in nodes:
            node.variables[name.lower()] = variable
        if not line.peek():
            return


def _script(line: Line, targets: Targets) -> None:
    script = Script((), line.place)
    while (word := line.choice("PRE", "POST", "HOLD", "DEFER", "DEBUG")) in ("DEFER", "DEBUG"):
        if word == "DEFER":
            status, seconds = line.integer("the status"), line.integer("the seconds", least=0)
            script = script._replace(defer_status=status, defer_seconds=seconds)
        else:
            file, streams = line.word("a file"), line.choice("STDOUT", "STDERR", "ALL")
            script = script._replace(debug_file=file, debug_streams=streams)
    nodes = targets()
    script = script._replace(words=(line.word("a program"), *line.rest().split()))
    for node in nodes:
        node.scripts[When(word)] = script


def _pre_skip(line: Line, targets: Targets) -> None:
    nodes, status = targets(), line.integer("the status", 1, 255)
    for node in nodes:
        node.pre_skip = status


def _retry(line: Line, targets: Targets) -> None:
    nodes, count = _not_final(line, targets), line.integer("the count", least=0)
    unless = line.integer("the status") if line.takes("UNLESS-EXIT") else None
    for node in nodes:
        node.retries, node.unless_exit = count, unless


def _abort(line: Line, targets: Targets) -> None:
    nodes, status = _not_final(line, targets), line.integer("the status")
    code = line.integer("the exit code", 0, 255) if line.takes("RETURN") else status % 256
    for node in nodes:
        node.abort = Abort(status, code)


def _tolerance(line: Line, targets: Targets) -> None:
    nodes = targets()
    failures, percent = line.match(_FAILURES, "a number of failures, or a percentage").groups()
    if percent and int(failures) > 100:
        raise line.error("a percentage must be at most 100")
    fail_fast = line.choice("FAIL-FAST", "WAIT") != "WAIT" if line.peek() else None
    for node in nodes:
        node.tolerance = Tolerance(int(failures), bool(percent), fail_fast)


def _priority(line: Line, targets: Targets) -> None:
    nodes, priority = targets(), line.integer("the priority")
    for node in nodes:
        node.priority = priority


def _done(line: Line, targets: Targets) -> None:
    for node in _not_final(line, targets):
        if node.is_special:
            raise line.error(f"{node.name} takes part in every run; remove this line")
        node.done = True


def _not_final(line: Line, targets: Targets) -> list[Node]:
    nodes = targets()
    if any(node.is_final for node in nodes):
        raise line.error("this command cannot apply to the FINAL node; remove it")
    return nodes


NODE_COMMANDS: dict[str, Callable[[Line, Targets], None]] = {
    "VARS": _variables,
    "SCRIPT": _script,
    "PRE-SKIP": _pre_skip,
    "RETRY": _retry,
    "ABORT-DAG-ON": _abort,
    "TOLERANCE": _tolerance,
    "PRIORITY": _priority,
    "DONE": _done,
}


def _config(line: Line, dag: Dag, folder: str) -> None:
    path = os.path.normpath(os.path.join(folder, line.word("a file")))
    if dag.config and dag.config[0] != path:
        raise line.error(f"a run has one CONFIG file, and {dag.config[1]} names another")
    dag.config = path, line.here


def _dot(line: Line, dag: Dag, folder: str) -> None:
    report = Report(os.path.join(folder, line.word("a file")), line.here)
    while line.peek():
        match line.choice("UPDATE", "DONT-UPDATE", "OVERWRITE", "DONT-OVERWRITE", "INCLUDE"):
            case "UPDATE" | "DONT-UPDATE" as word:
                report = report._replace(interval=1 if word == "UPDATE" else None)
            case "INCLUDE":
                report = report._replace(header=os.path.join(folder, line.word("a file")))
            case word:
                report = report._replace(numbered=word != "OVERWRITE")
    dag.dot = report


def _status_file(line: Line, dag: Dag, folder: str) -> None:
    path, interval = os.path.join(folder, line.word("a file")), _SECONDS_BETWEEN_STATUS_FILES
    place = line.here
    if line.peek() and not line.peek()[0].isalpha():
        interval = line.integer("the seconds", least=0)
    report = Report(path, place, interval, line.takes("ALWAYS-UPDATE"))
    dag.status_file = dag.status_file or report


def _jobstate_log(line: Line, dag: Dag, folder: str) -> None:
    path = os.path.join(folder, line.word("a file"))
    dag.jobstate_log = dag.jobstate_log or Report(path, line.here)


def _job_attribute(line: Line, dag: Dag, folder: str) -> None:
    name, value = line.match(_ATTRIBUTE, "name = value").groups()
    dag.submit_lines.append(
        SourceLocation(line.place.source, line.place.line, f"MY.{name} = {value}")
    )


def _environment(line: Line, dag: Dag, folder: str) -> None:
    if line.choice("GET", "SET") == "GET":
        dag.getenv += [line.word("a name"), *line.words()]
    elif (variables := split_assignments(line.rest())) is not None:
        dag.environment |= variables
    else:
        raise line.misuse("expected name=value")


def split_assignments(text: str) -> dict[str, str] | None:
    """`A=1;B=2`, or the same between other marks if it opens with one: `|A=1;2|B=3`."""
    mark = text[0] if text and not (text[0].isalnum() or text[0] == "_") else ";"
    parts = [entry.strip().partition("=") for entry in text.split(mark) if entry.strip()]
    if not parts or not all(name and equals for name, equals, _ in parts):
        return None
    return {name.rstrip(): value for name, _, value in parts}


DAG_COMMANDS: dict[str, Callable[[Line, Dag, str], None]] = {
    "CONFIG": _config,
    "DOT": _dot,
    "NODE-STATUS-FILE": _status_file,
    "JOBSTATE-LOG": _jobstate_log,
    "SET-JOB-ATTR": _job_attribute,
    "ENV": _environment,
}
