"""A node's submit description, with its VARS and the macros that DAGMan defines."""

from collections.abc import Callable, Mapping, Sequence

from minicondor.dag.graph import Dag, Node, Variable
from minicondor.errors import MinicondorError
from minicondor.macros.source import escape_macros
from minicondor.model.cluster import Cluster
from minicondor.submit import Description, QueueStatement

_MAX_PARENT_LIST = 2000


def parent_names(dag: Dag, node: Node) -> str:
    """Empty if there are very many, as in HTCondor."""
    names: dict[str, None] = {}
    length = 0
    for name in dag.parents(node):
        names[name] = None
        if (length := length + len(name) + 1) > _MAX_PARENT_LIST:
            return ""
    return ",".join(names)


def node_macros(
    dag: Dag, node: Node, *, dagman: int, log: str, retry: int = 0, status: int = 0, failed: int = 0
) -> dict[str, str]:
    macros = {
        "JOB": node.name,
        "NODE_NAME": node.name,
        "DAG_NODE_NAME": node.name,
        "RETRY": retry,
        "MAX_RETRIES": node.retries,
        "DAG_STATUS": status,
        "FAILED_COUNT": failed,
        "DAGManJobId": dagman,
        "DAGMAN_LOG": log,
        "DAG_PARENT_NAMES": parent_names(dag, node),
    }
    return {name: escape_macros(str(value)) for name, value in macros.items()}


def node_cluster(
    node: Node,
    file: str,
    description: Description,
    new_cluster: Callable[[], int],
    *,
    append_vars: bool,
    overrides: Mapping[str, str] | None = None,
    last_lines: Sequence[str] = (),
) -> Cluster:
    """Read the node into `description`. `overrides` are variables that beat every other."""
    overrides = overrides or {}
    variables = node.variables | {n.lower(): Variable(n, v, None) for n, v in overrides.items()}
    appended = []
    for name, value, append in variables.values():
        if not append:
            description[name] = value
        if append or (append is None and (append_vars or name in overrides)):
            appended.append(f"{name} = {value}")
    appended += last_lines
    if node.inline:
        text, (source, line, *_) = node.inline
        description.read(text, source, line=line, append=appended)
    else:
        description.read_file(file, append=appended)
    implied = None if description.statements else description.resolve(QueueStatement())
    clusters = description.clusters(new_cluster, implied)
    if len(clusters) != 1:
        fix = "give each executable a node of its own" if clusters else "queue at least one job"
        raise MinicondorError(f"{node.file} makes {len(clusters)} clusters; {fix}")
    if node.is_provisioner and len(clusters[0].procs) > 1:
        raise MinicondorError("a PROVISIONER node has one job; make it `queue 1`")
    return clusters[0]
