"""From a node to the ads of its job."""

import contextlib
import os
from collections.abc import Callable, Iterator

from minicondor.classad import ClassAd, ExprTree, quote
from minicondor.config import Config, PoolFolder
from minicondor.dag.files import DagFiles
from minicondor.dag.graph import Node, Variable
from minicondor.dag.journal import State
from minicondor.dag.options import Options
from minicondor.dag.run_state import RunState
from minicondor.dag.settings import Settings
from minicondor.dag.submission import prepare
from minicondor.errors import MinicondorError
from minicondor.model.cluster import Cluster
from minicondor.submit import Description, QueueStatement

from .debug_log import DebugLog
from .full_disk import SpaceWaiter

_MAX_PARENT_LIST = 2000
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
        settings: Settings,
        dagman_ad: ClassAd,
        debug_log: DebugLog,
        space: SpaceWaiter,
    ) -> None:
        self._run = run
        self._options = options
        self._config = config
        self._append_vars = settings.append_vars
        self._dagman_ad = dagman_ad
        self._space = space
        self._warn = debug_log.warn
        self._log = os.path.abspath(DagFiles.of(options).nodes_log)
        self._inherited_commands = {
            command: value.replace("$", "$(DOLLAR)")
            for name, command in _INHERITED_COMMANDS.items()
            if (value := dagman_ad.text(name))
        }
        self._inherited_commands["batch_id"] = dagman_ad.text(
            "JobBatchId", f"{dagman_ad['ClusterId']}.0"
        )

    def build(self, node: Node, new_cluster: Callable[[], int], *, again: bool) -> Cluster:
        """`again` is for a job that may have been submitted already."""
        parents = self._parent_names(node)
        description = Description(
            self._config, folder=node.folder, warn=self._warn, macros=self._macros(node, parents)
        )
        description.update(self._inherited_commands)
        if priority := node.priority + self._options.priority:
            description["priority"] = str(priority)
        appended = self._define_variables(node, description)
        if node.inline:
            text, (source, line, *_) = node.inline
            description.read(text, source, line=line, append=appended)
        else:
            file = self._subdag_file(node, priority, again) if node.is_subdag else node.file
            description.read_file(file, append=appended)
        implied = node.inline and not description.statements
        schedd = description.resolve(QueueStatement()) if implied else None
        clusters = description.clusters(new_cluster, schedd)
        if len(clusters) != 1:
            fix = "give each executable a node of its own" if clusters else "queue at least one job"
            raise MinicondorError(f"{node.file} makes {len(clusters)} clusters; {fix}")
        self._add_dag_attributes(clusters[0], node, parents)
        return clusters[0]

    def _macros(self, node: Node, parents: str) -> dict[str, str]:
        run = self._run
        macros = {
            "JOB": node.name,
            "NODE_NAME": node.name,
            "DAG_NODE_NAME": node.name,
            "RETRY": run.records[node.name].retry,
            "MAX_RETRIES": node.retries,
            "DAG_STATUS": int(run.status),
            "FAILED_COUNT": run.counts[State.ERROR],
            "DAGManJobId": self._dagman_ad["ClusterId"],
            "DAG_PARENT_NAMES": parents,
        }
        return {name: str(value).replace("$", "$(DOLLAR)") for name, value in macros.items()}

    def _define_variables(self, node: Node, description: Description) -> list[str]:
        """Returns the lines that must follow the submit file."""
        given = {} if node.is_subdag else self._options.variables
        variables = node.variables | {n.lower(): Variable(n, v, None) for n, v in given.items()}
        appended = []
        for name, value, append in variables.values():
            if not append:
                description[name] = value
            if append or (append is None and (self._append_vars or name in given)):
                appended.append(f"{name} = {value}")
        return appended

    def _parent_names(self, node: Node) -> str:
        """Empty if there are very many, as in HTCondor."""
        names: dict[str, None] = {}
        length = 0
        for name in self._run.dag.parents(node):
            names[name] = None
            if (length := length + len(name) + 1) > _MAX_PARENT_LIST:
                return ""
        return ",".join(names)

    def _subdag_file(self, node: Node, priority: int, again: bool) -> str:
        outer = self._options
        rerun_all = outer.force or bool(outer.start_at)
        inner = Options(
            (node.file,),
            usedagdir=outer.usedagdir,
            alwaysrunpost=outer.alwaysrunpost,
            autorescue=outer.autorescue,
            priority=priority,
            force=rerun_all and not self._run.records[node.name].retry,
            update_submit=True,
            outfile_dir=outer.outfile_dir and os.path.abspath(outer.outfile_dir),
            state_dir=outer.state_dir and os.path.abspath(f"{outer.state_dir}/{node.name}"),
            var=outer.var,
            batch_name=self._dagman_ad.text("JobBatchName", ""),
            import_env=outer.import_env,
            include_env=outer.include_env,
            insert_env=outer.insert_env,
        )
        file = DagFiles.of(inner).submit
        if not again:
            with _inside(node.folder):
                self._space.retry(file, lambda: prepare(inner, PoolFolder.locate(), self._warn))
        return file

    def _add_dag_attributes(self, cluster: Cluster, node: Node, parents: str) -> None:
        marks = {
            "DAGManJobId": self._dagman_ad["ClusterId"],
            "DAGNodeName": node.name,
            "DAGParentNodeNames": parents,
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


@contextlib.contextmanager
def _inside(folder: str) -> Iterator[None]:
    try:
        with contextlib.chdir(folder or "."):
            yield
    except OSError as error:
        raise MinicondorError(f"{error.filename}: {error.strerror}") from None
