"""From a node to the ads of its job."""

import contextlib
import os
from collections.abc import Callable, Iterator

from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.config import Config, PoolFolder
from minicondor.dag.files import DagFiles
from minicondor.dag.graph import Node
from minicondor.dag.journal import State
from minicondor.dag.node_description import node_cluster, node_macros, parent_names
from minicondor.dag.options import Options
from minicondor.dag.run_state import RunState
from minicondor.dag.submission import prepare, subdag_options
from minicondor.errors import MinicondorError
from minicondor.macros.source import escape_macros
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import SubmitMethod
from minicondor.submit import Description

from .debug_log import DebugLog
from .full_disk import SpaceWaiter

_INHERITED_COMMANDS = {
    "JobBatchName": "batch_name",
    "AcctGroup": "accounting_group",
    "AcctGroupUser": "accounting_group_user",
}


class NodeAdBuilder:
    def __init__(
        self,
        run: RunState,
        options: Options,
        config: Config,
        dagman_ad: ClassAd,
        from_rescue: int,
        debug_log: DebugLog,
        space: SpaceWaiter,
    ) -> None:
        self._run = run
        self._options = options._replace(
            priority=options.priority or config.integer("DAGMAN_DEFAULT_PRIORITY"),
            batch_name=dagman_ad.text("JobBatchName", options.batch_name),
            do_recurse=False,
        )
        self._config = config
        self._chosen_rescue = from_rescue if options.dorescuefrom or options.rescuefile else 0
        self._inherited_attributes = _inherited_attributes(dagman_ad, config)
        self._allows_many_jobs = not config.boolean("DAGMAN_PROHIBIT_MULTI_JOBS")
        self._last_lines = ["log ="] * config.boolean("DAGMAN_SUPPRESS_JOB_LOGS")
        quiet = options.suppress_notification
        if config.boolean("DAGMAN_SUPPRESS_NOTIFICATION") if quiet is None else quiet:
            self._last_lines.append("notification = never")
        self._dagman_ad = dagman_ad
        self._space = space
        self._warn = debug_log.warn
        self._log = os.path.abspath(DagFiles.of(options).nodes_log)
        self._inherited_commands = {
            command: escape_macros(value)
            for name, command in _INHERITED_COMMANDS.items()
            if (value := dagman_ad.text(name))
        }
        self._inherited_commands["batch_id"] = dagman_ad.text(
            "JobBatchId", f"{dagman_ad['ClusterId']}.0"
        )

    def build(self, node: Node, new_cluster: Callable[[], int], *, again: bool) -> Cluster:
        """`again` is for a job that may have been submitted already."""
        run = self._run
        macros = node_macros(
            run.dag,
            node,
            dagman=self._dagman_ad.integer("ClusterId", 0),
            log=self._log,
            retry=run.records[node.name].retry,
            status=int(run.status),
            failed=run.counts[State.ERROR],
        )
        description = Description(
            self._config,
            folder=node.folder,
            warn=self._warn,
            macros=macros,
            method=SubmitMethod.DAGMAN,
        )
        description.update(self._inherited_commands)
        if priority := node.priority + self._options.priority:
            description["priority"] = str(priority)
        cluster = node_cluster(
            node,
            self._subdag_file(node, again) if node.is_subdag else node.file,
            description,
            new_cluster,
            append_vars=run.settings.append_vars,
            overrides={} if node.is_subdag else self._options.variables,
            last_lines=() if node.is_subdag else self._last_lines,
        )
        if len(cluster.procs) > 1 and not self._allows_many_jobs:
            raise MinicondorError("DAGMAN_PROHIBIT_MULTI_JOBS allows one job; make it `queue 1`")
        self._add_dag_attributes(cluster, node)
        return cluster

    def _subdag_file(self, node: Node, again: bool) -> str:
        inner = subdag_options(self._options, node)
        is_retry, files = self._run.records[node.name].retry > 0, DagFiles.of(inner)
        if not again:
            with _inside(node.folder):
                if is_retry:
                    inner = inner._replace(force=False)
                elif self._chosen_rescue in files.rescue_numbers():
                    inner = inner._replace(dorescuefrom=self._chosen_rescue)
                pool = PoolFolder.locate()
                self._space.retry(files.submit, lambda: prepare(inner, pool, self._warn))
        return files.submit

    def _add_dag_attributes(self, cluster: Cluster, node: Node) -> None:
        for name, value in self._inherited_attributes.items():
            cluster.ad.setdefault(name, value)
        marks = {
            "DAGManJobId": self._dagman_ad["ClusterId"],
            "DAGNodeName": node.name,
            "DAGParentNodeNames": parent_names(self._run.dag, node),
            "DAG_Status": int(self._run.status),
            "DAGManNodesLog": self._log,
            "DAGManNodeRetry": self._run.records[node.name].retry,
        }
        cluster.ad.update(marks)
        for proc in cluster.procs:
            for name in marks.keys() & proc:
                del proc[name]
        if node.host_of:
            other, place = node.host_of
            if not (host := self._run.records[other].host):
                raise MinicondorError(f"{place}: no host is known for {other}; run that node too")
            for ad in (cluster.ad, *cluster.procs):
                if "Requirements" in ad:
                    asked = f"({ad.lookup('Requirements')}) && TARGET.Machine == {quote(host)}"
                    ad["Requirements"] = ExprTree(asked)


def _inherited_attributes(dagman_ad: ClassAd, config: Config) -> dict[str, ExprTree]:
    prefix = config.text("DAGMAN_INHERIT_ATTRS_PREFIX")
    own_prefix = prefix if "DAGManJobId" in dagman_ad else ""  # a sub-DAG has inherited them
    return {
        prefix + name: dagman_ad.lookup(own_prefix + name)
        for name in config.words("DAGMAN_INHERIT_ATTRS")
        if own_prefix + name in dagman_ad
    }


@contextlib.contextmanager
def _inside(folder: str) -> Iterator[None]:
    try:
        with contextlib.chdir(folder or "."):
            yield
    except OSError as error:
        raise MinicondorError(f"{error.filename}: {error.strerror}") from None
